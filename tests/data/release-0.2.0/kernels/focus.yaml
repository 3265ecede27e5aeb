name: focus
description: Scores whether a photo has crisp detail, from 0 (blurred) to 1 (sharp).
# Blur weakens fine edges far more than coarse ones, and darkness weakens both alike. So the score
# goes by their ratio. The weights are written out, not trained, and it is a rule of thumb.
labels: [sharp]
layers:
  - {type: avgpool, name: denoised, size: 2, padding: same, count_include_pad: false}
  - {type: conv, name: detail, kernel: laplacian.yaml}
  - {type: conv, name: outline, kernel: laplacian.yaml, dilation: 8, from: denoised}
  - {type: concat, name: both, from: [detail, outline]}
  - {type: abs, name: strength}
  - {type: maxpool, name: strongest, size: 256, padding: same}  # The crispest edge in each tile.
  - {type: global_avgpool, name: mean}
  - {type: flatten}
  # No layer divides, but tanh(x) + tanh(4x) + tanh(16x) + ... rises as log(x) does. The odds are
  # even where detail - 0.015 is an eighth of outline + 0.01; the constants allow for JPEG's noise.
  - type: linear
    name: steps
    weights: [[2, 0], [8, 0], [32, 0], [128, 0], [0, 0.25], [0, 1], [0, 4], [0, 16]]
    bias: [-0.03, -0.12, -0.48, -1.92, 0.0025, 0.01, 0.04, 0.16]
  - {type: tanh}
  - {type: linear, name: score, weights: [[16, 16, 16, 16, -16, -16, -16, -16]]}
  - {type: sigmoid}
