# Negation in MultiNLI. See docs/shortcut-results.md.
name: multinli
data:
  source: ../../data/multinli
  text: [premise, hypothesis]
  groups: {negation: hypothesis}
  ood:
    cad_snli: {source: ../../data/ood/cad_snli.jsonl.gz}
    anli_r3: {source: ../../data/ood/anli_r3.jsonl.gz}
    wanli: {source: ../../data/ood/wanli.jsonl.gz}
model: {name: google/bert_uncased_L-2_H-128_A-2, max_length: 96}
train: {epochs: 2, batch_size: 64, lr: 5e-4, warmup: 0.1}
identify: {epochs: 0.5}
seeds: [0, 1, 2]
methods:
  erm: {}
  debias: {}
  group_dro: {}
  # Copies about double an epoch, so these three take at least as many steps as ERM.
  jtt: {lambda_up: [2, 4], train: {epochs: 1.5}}
  jttm: {lambda_up: [2, 4], rule: quantile, alpha: 0.01, train: {epochs: 1.5}}
  jtt_denoised: {train: {epochs: 1.5}}
  dro-discovered: {method: group_dro, groups: discovered}
  dro-xrm: {method: group_dro, groups: xrm}
  self: {}
  dpe: {}
search: {prune: true}   # only the grids are chosen by the given validation groups
baseline: erm
reference: false
