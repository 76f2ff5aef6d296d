# Candidates for regret.py: inference, by negation, in six groups.
name: multinli
data:
  source: data/multinli
  text: [hypothesis, premise]
  groups: {negation: hypothesis}
  limit: {train: 7000}
model: {name: google/bert_uncased_L-2_H-128_A-2, max_length: 40}
train: {epochs: 2, batch_size: 64, lr: 5e-4}
identify: {epochs: 0.5}
seeds: [0]
methods:
  erm: {}
  jtt: {lambda_up: [2, 3], upweight_by: loss}
  group_dro: {step_size: 0.05}
  rwg: {}
  afr: {gamma: [1, 2, 4, 8]}
predictions: selected
