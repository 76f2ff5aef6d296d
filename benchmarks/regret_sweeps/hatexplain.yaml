# Candidates for regret.py: toxicity, in twelve overlapping groups.
name: hatexplain
data:
  source: data/hatexplain
  text: comment_text
  groups: {overlapping: [african, islam, homosexual, women, men, refugee]}
  limit: {train: 4500}
model: {name: google/bert_uncased_L-2_H-128_A-2, max_length: 40}
train: {epochs: 2, batch_size: 48, lr: 5e-4}
identify: {epochs: 1}
seeds: [0, 1]
methods:
  erm: {}
  jtt: {lambda_up: [2, 4], upweight_by: loss}
  group_dro: {step_size: 0.05}
  rwg: {}
  afr: {gamma: [1, 2, 4, 8]}
predictions: selected
