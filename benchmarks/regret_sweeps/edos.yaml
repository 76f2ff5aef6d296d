# Candidates for regret.py: sexism, by whether a post names women, in four groups.
name: edos
data:
  source: data/edos/edos.csv.gz
  split_column: split
  text: text
  label: label_sexist
  groups: {keywords: {column: text, words: [woman, women, girl, girls, female, females]}}
  limit: {train: 5000}
model: {name: google/bert_uncased_L-2_H-128_A-2, max_length: 40}
train: {epochs: 2, batch_size: 48, lr: 5e-4}
identify: {epochs: 1}
seeds: [0]
methods:
  erm: {}
  jtt: {lambda_up: [2, 4], upweight_by: loss}
  group_dro: {step_size: 0.05}
  rwg: {}
  afr: {gamma: [1, 2, 4, 8]}
predictions: selected
