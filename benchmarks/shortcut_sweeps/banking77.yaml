# Banking77, on which debias must do no harm. See docs/shortcut-results.md.
name: banking77
data: {source: ../../data/banking77, text: text, label: category}
model: {name: google/bert_uncased_L-2_H-128_A-2, max_length: 64}
train: {epochs: 10, batch_size: 64, lr: 1e-3, warmup: 0.1}
seeds: [0, 1, 2]
methods: {erm: {}, debias: {}}
baseline: erm
reference: false
