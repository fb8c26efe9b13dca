vocabs:
  phones: {split: spaces}
data:
  train:
    source: {path: words.tsv, tag: word}
    map:
      - encode: {field: phones, vocab: phones}
    batch: {max_seqs: 8}
