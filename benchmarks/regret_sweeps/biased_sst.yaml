# Candidates for regret.py: a planted shortcut, in four groups. There is no `dfr`, which fits on validation rows.
name: biased-sst
data: {preset: biased_sst, source: data/sst2, distractor: {validation: 0.5}, limit: {train: 12000}}
model: {name: google/bert_uncased_L-2_H-128_A-2, max_length: 48}
train: {epochs: 2, batch_size: 64, lr: 5e-4}
identify: {epochs: 0.4}
seeds: [0, 1]
methods:
  erm: {}
  jtt: {lambda_up: [5, 20, 50], upweight_by: loss}
  group_dro: {step_size: [0.01, 0.1]}
  rwg: {}
  afr: {gamma: [1, 2, 4, 8]}
predictions: selected
