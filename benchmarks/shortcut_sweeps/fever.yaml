# Negation in FEVER, on 20,000 training rows. See docs/shortcut-results.md.
name: fever
data:
  preset: fever
  source: ../../data/fever
  limit: {train: 20000}
  ood:
    fever_symmetric_v1: {source: ../../data/ood/fever_symmetric_v1.jsonl.gz}
    fever_symmetric_v2: {source: ../../data/ood/fever_symmetric_v2.jsonl.gz}
model: {name: google/bert_uncased_L-2_H-128_A-2, max_length: 96}
train: {epochs: 2, batch_size: 64, lr: 5e-4, warmup: 0.1}
identify: {epochs: 0.5}
seeds: [0, 1, 2]
methods:
  erm: {}
  debias: {}
  group_dro: {}
  # Copies about double an epoch, so these three take at least as many steps as ERM.
  jtt: {lambda_up: [3, 6], train: {epochs: 1.5}}
  jttm: {lambda_up: [3, 6], rule: quantile, alpha: 0.01, train: {epochs: 1.5}}
  jtt_denoised: {train: {epochs: 1.5}}
  dro-discovered: {method: group_dro, groups: discovered}
  dro-xrm: {method: group_dro, groups: xrm}
  self: {}
  dpe: {}
search: {prune: true}   # only the grids are chosen by the given validation groups
baseline: erm
reference: false
