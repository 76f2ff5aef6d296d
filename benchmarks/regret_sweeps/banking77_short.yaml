# Candidates for regret.py: as banking77.yaml, but trained so briefly that nearly every model misses a whole class.
name: banking77-short
data: {source: data/banking77, text: text, label: category, split: {validation: 0.4}}
model: {name: google/bert_uncased_L-2_H-128_A-2, max_length: 32}
train: {epochs: 4, batch_size: 32, lr: 2e-3}
identify: {epochs: 2}
seeds: [0, 1]
methods:
  erm: {}
  jtt: {lambda_up: [2, 5], upweight_by: loss}
  rwy: {}
  afr: {gamma: [1, 2, 4, 8]}
predictions: selected
