# Ordinary training with no groups, for benchmarks/discovery_real.py. Pass --set data.source=.
name: biased_sst
data:
  text: sentence
  distractor: {}
model: {name: google/bert_uncased_L-2_H-128_A-2, max_length: 48}
train: {epochs: 1, batch_size: 32, lr: 1e-4}
seeds: [0]
methods: {erm: {}}
baseline: erm
select: {metric: accuracy}
