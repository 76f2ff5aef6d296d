# EDOS, on which debias must do no harm. See docs/shortcut-results.md.
name: edos
data: {source: ../../data/edos/edos.csv.gz, text: text, label: label_sexist, split_column: split}
model: {name: google/bert_uncased_L-2_H-128_A-2, max_length: 96}
train: {epochs: 2, batch_size: 64, lr: 5e-4, warmup: 0.1}
seeds: [0, 1, 2]
methods: {erm: {}, debias: {}}
baseline: erm
reference: false
