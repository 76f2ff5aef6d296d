# Check it with `robust-sweep plan`, and start it with `robust-sweep run`.
name: {{ name | quoted }}

data:
  source: {{ source | quoted }}   # a path is relative to this file
{% for key in ("subset", "sheet", "encoding") if data[key] %}
  {{ key }}: {{ data[key] | quoted }}
{% endfor %}
  text: {{ data.text | quoted }}
  label: {{ data.label | quoted }}
{% if positive is not none %}
  # positive: {{ positive | quoted }}   # the class that a threshold and false positives refer to
{% endif %}
{% if data.class_names %}
  class_names: true   # the source's names for its classes, in place of their numbers
{% endif %}
{% if data.unlabelled is not none %}
  unlabelled: {{ data.unlabelled | quoted }}   # rows with these labels, or a blank one, are dropped
{% endif %}
{% if data.binarize %}
  binarize: {{ data.binarize | quoted }}   # scores, read as 1 from 0.5 up and else as 0
{% endif %}
{% if data.several_labels %}
  several_labels: {{ data.several_labels }}   # drop such rows, or keep each combination as a class
{% endif %}
{% if data.votes %}
  votes: {{ data.votes }}   # rows with the same text become one row, with their commonest label
{% elif looks_like_votes %}
  # votes: majority   # the rows look like votes; this makes one row of each text, with its commonest label
{% endif %}
{% if split_names %}
  splits: {{ split_names | quoted }}   # what the source calls them
{% endif %}
{% if data.split_column %}
  split_column: {{ data.split_column | quoted }}   # says train, validation or test; a split that it lacks is taken from train
{% endif %}
{% if data.split %}
  split:   # at random, with each group in the same proportions, for the splits that the source lacks
    validation: {{ data.split.validation }}
    test: {{ data.split.test }}
    seed: {{ data.split.seed }}
{% if data.split.by %}
    by: {{ data.split.by | quoted }}   # rows with the same value stay on one side
{% else %}
    # by: customer_id   # keeps one customer's rows on one side
{% endif %}
{% endif %}
{% if small %}
  # folds: {{ folds }}   # tests every row once, and so costs {{ folds }} times the trainings
{% endif %}
  groups:
{% if groups_file %}
    file: {{ groups_file | quoted }}   # the findings of `robust-sweep discover`
{% endif %}
{% if data.groups.columns %}
    columns: {{ data.groups.columns | quoted }}
{% endif %}
{% if bins %}
    bins:   # edges, each the start of a bin; a number of bins; or year, quarter or month
{% for column, rule in bins.items() %}
{% if column | quoted | length < 1000 %}
      {{ column | quoted }}: {{ rule | quoted }}
{% else %}
{## YAML allows a longer key only in this form. #}
      ? {{ column | quoted }}
      : {{ rule | quoted }}
{% endif %}
{% endfor %}
{% endif %}
{% for key in ("decimal", "date_order") if data.groups[key] and (bins or data.groups.findings) %}
    {{ key }}: {{ data.groups[key] }}
{% endfor %}
{% if data.groups.overlapping %}
    overlapping: {{ data.groups.overlapping | quoted }}   # yes-or-no columns, each scored by itself
{% endif %}
{% if data.has_attributes %}
    with_label: true   # each class within each of those is a group; with false, the columns alone make one
{% else %}
    # columns: [segment]   # without any, the classes are the groups
{% if not groups_file %}
    # file: found/groups.yaml   # after a run, `robust-sweep discover ROOT/NAME -o found` writes it
{% endif %}
{% endif %}
    min_size: {{ min_size }}   # a group with fewer validation or test rows is shown, but is never the worst group

model:
  # A Hub id or a folder. With a GPU, try google-bert/bert-base-uncased for English and FacebookAI/xlm-roberta-base
  # for other languages, with tune: all and lr 2e-5.
  name: {{ model | quoted }}
  tune: {{ setup.tune }}   # what trains: all, head, {top: 2} for the last two layers, or {lora: 8}
{% if setup.pooling %}
  pooling: {{ setup.pooling }}   # faster than the mean, and transformers.pipeline loads its export
{% endif %}
  max_length: {{ training.max_length }}   # tokens; `plan` shows how much of each group is cut

train: {epochs: {{ setup.epochs }}, batch_size: {{ setup.batch_size }}, lr: {{ setup.lr }}{{ ", warmup: %g" | format(setup.warmup) if setup.warmup -}} }
identify: {epochs: {{ "%g" | format(setup.epochs / 2) -}} }   # JTT's first model, which should still make mistakes
seeds: [0, 1, 2{{ ", 3, 4" if training.gpu }}]

{% set costly = "# " if training.short else "" %}
methods:   # a list is a grid axis
  erm: {}   # ordinary training
  debias: {}   # finds a shortcut and trains without it; if there is none, or that costs too much, the result is ERM's
  jtt: {lambda_up: {{ 3 if training.short else [3, 8] -}} }   # trains again, with the first model's errors repeated
  {{ costly }}jttm: {lambda_up: [3, 8], rule: quantile, alpha: 0.02}   # the same, but outliers are not repeated
  {{ costly }}jtt_denoised: {}   # JTT without the labels that look wrong; it needs no grid, and `audit` reuses its judges
{% if data.has_attributes %}
  group_dro: {step_size: {{ 0.01 if training.short else [0.01, 0.1] -}} }   # gives more weight to whichever group does worst
{% if training.refits %}
  dfr: {}   # refits ERM's last layer on balanced validation rows
{% endif %}
{% else %}
  rwy: {}   # draws each class equally often
{% endif %}

baseline: erm
select:   # on validation rows
  metric: worst_group_accuracy
  rule: shrunk   # draws small groups towards the others, so that a few unlucky rows decide less; raw does not
{% if not data.has_attributes %}
  # groups: discovered   # chooses by the slices on which ordinary training fails, and not by the classes
{% endif %}
  # min_accuracy: 0.9   # a floor on the average
{% if positive is not none %}
  # threshold: {max_fpr: 0.1}   # finds the most rows of data.positive at that false-positive rate
{% endif %}
