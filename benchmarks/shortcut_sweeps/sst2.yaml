# Plain SST-2, on which debias must do no harm. See docs/shortcut-results.md.
name: sst2
data: {preset: sst2, source: ../../data/sst2}
model: {name: google/bert_uncased_L-2_H-128_A-2, max_length: 48}
train: {epochs: 1, batch_size: 64, lr: 3e-4, warmup: 0.1}
seeds: [0, 1, 2]
methods: {erm: {}, debias: {}}
baseline: erm
reference: false
