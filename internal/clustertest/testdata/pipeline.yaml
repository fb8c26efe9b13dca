# The g2p example in small: it learns to reverse words. The tests write its data.
seed: 1
output: run

vocabs:
  letters: {split: chars}
  reversed: {split: chars}

data:
  train:
    source: train.tsv
    map:
      - encode: {field: word, vocab: letters}
      - encode: {field: reversed, vocab: reversed, append: eos}
      - trouble: {variable: TRAIN_TROUBLE}
    order: bucket
    batch: {max_tokens: 48}
  dev:
    source: dev.tsv
    map:
      - encode: {field: word, vocab: letters}
      - encode: {field: reversed, vocab: reversed, append: eos}
      - trouble: {variable: DEV_TROUBLE}
    batch: {max_seqs: 2}

graph:
  letters: {op: embed, from: word, dim: 16, positions: sinusoid, dropout: 0.1}
  encoder: {op: transformer, from: letters, layers: 1, heads: 2, hidden: 32, dropout: 0.1}
  previous: {op: shift_right, from: reversed}
  history: {op: embed, from: previous, dim: 16, positions: sinusoid, dropout: 0.1}
  decoder: {op: transformer, from: history, memory: encoder, causal: true, layers: 1, heads: 2, hidden: 32, dropout: 0.1}
  logits: {op: linear, from: decoder, dim: reversed}
  loss: {op: cross_entropy, from: logits, target: reversed, label_smoothing: 0.1}

train:
  epochs: 2
  batches_per_step: 4
  exact: true
  optimizer: {name: adamw, lr: 3e-3, weight_decay: 0.01, clip_norm: 1}
  schedule: {warmup: 5 steps}

evaluate:
  dev: {every: 1 epoch, decode: logits, metrics: [token_error_rate]}

log: {every: 1 step}
checkpoint: {every: 100000 steps}
