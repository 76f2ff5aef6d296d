# Check it with `robust-sweep plan`, and start it with `robust-sweep run`.
name: {{ name | quoted }}

data:
  source: {{ source | quoted }}   # relative to this file
{% if columns.sheet %}
  sheet: {{ columns.sheet | quoted }}
{% endif %}
  text: {{ columns.text | quoted }}
  label: {{ columns.label | quoted }}
{% if split_column %}
  split_column: {{ split_column | quoted }}   # says train, validation or test; a split that it lacks is dealt from train
{% endif %}
{% if columns.together or not split_column %}
  split:   # at random, with each group in the same proportions
    validation: 0.15
    test: 0.15
    seed: 0
{% if columns.together %}
    by: {{ columns.together | quoted }}   # rows with the same value stay on one side
{% else %}
    # by: customer_id   # keeps one customer's rows on one side
{% endif %}
{% endif %}
  groups:
{% if columns.groups %}
    columns: {{ columns.groups | quoted }}
    with_label: true   # each class within each of those is a group; with false, the columns alone make one
{% else %}
    # columns: [segment]   # without any, the classes are the groups
{% endif %}
    min_size: {{ min_size }}   # a group with fewer validation or test rows is shown, but is never the worst group

model:
{% if tiny %}
  # BERT-tiny, for English, suits a machine without a GPU. With one, use google-bert/bert-base-uncased and lr 2e-5.
{% else %}
  # Any Hugging Face encoder. For text in other languages, try FacebookAI/xlm-roberta-base.
{% endif %}
  name: {{ model | quoted }}
  max_length: {{ max_length }}   # tokens; `plan` shows how much of each group is cut

train: {epochs: {{ epochs }}, batch_size: 32, lr: {{ lr -}} }
identify: {epochs: {{ "%g" | format(first_epochs) -}} }   # JTT's first model, which should still make mistakes
seeds: [0, 1, 2{{ ", 3, 4" if gpu }}]

methods:   # a list is a grid axis
  erm: {}   # ordinary training
  jtt: {lambda_up: [3, 8]}   # trains again, with the first model's errors repeated
  jttm: {lambda_up: [3, 8], rule: quantile, alpha: 0.02}   # the same, but outliers are not repeated
  jtt_denoised: {}   # JTT without the labels that look wrong; it needs no grid, and `audit` reuses its judges
{% if columns.groups %}
  group_dro: {step_size: [0.01, 0.1]}   # gives more weight to whichever group does worst
{% if refits %}
  dfr: {}   # refits ERM's last layer on balanced validation rows
{% endif %}
{% else %}
  rwy: {}   # draws each class equally often
{% endif %}

baseline: erm
select: {metric: worst_group_accuracy}   # on validation rows; min_accuracy: 0.9 would set a floor on the average
