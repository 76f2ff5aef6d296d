# Ordinary training with no groups, for benchmarks/discovery_real.py. Pass --set data.source=.
name: nusax
data:
  text: text
  split_column: split
model: {name: google/bert_uncased_L-2_H-128_A-2, max_length: 128}
train: {epochs: 4, batch_size: 32, lr: 5e-4}
seeds: [0]
methods: {erm: {}}
baseline: erm
select: {metric: accuracy}
