# Ordinary training on NusaX's 500 Indonesian rows, scored in all 12 languages. benchmarks/discovery_real.py writes its data.
name: nusax_transfer
data:
  text: text
  split_column: split
model: {name: google/bert_uncased_L-2_H-128_A-2, max_length: 128}
train: {epochs: 10, batch_size: 32, lr: 5e-4}
seeds: [0]
methods: {erm: {}}
baseline: erm
select: {metric: accuracy}
