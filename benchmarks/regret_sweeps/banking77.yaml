# Candidates for regret.py: 77 intents, each a group. The large validation split leaves rows to check a choice on.
name: banking77
data: {source: data/banking77, text: text, label: category, split: {validation: 0.4}}
model: {name: google/bert_uncased_L-2_H-128_A-2, max_length: 32}
train: {epochs: 10, batch_size: 32, lr: 2e-3}
seeds: [0]
methods:
  rwy: {}
  afr: {gamma: [0.5, 1, 2, 4, 8]}
predictions: selected
