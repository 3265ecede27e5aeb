name: focus
description: Scores whether a photo has crisp detail, from 0 (blurred) to 1 (sharp).
# The weights are written out, not trained, so the score is a rule of thumb.
input: {resize: 300, crop: 300}
labels: [sharp]
layers:
  - {type: conv, name: detail, kernel: laplacian.yaml, padding: valid}
  - {type: abs, name: strength}
  - {type: maxpool, name: strongest, size: 16}  # The crispest edge in each tile.
  - {type: global_avgpool, name: mean}
  - {type: flatten}
  - {type: linear, name: score, weights: [[50]], bias: -5}  # Even odds at a mean of 0.1.
  - {type: sigmoid}
