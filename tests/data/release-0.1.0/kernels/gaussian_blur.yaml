name: gaussian_blur
description: A 5×5 binomial blur, close to a Gaussian of sigma 1.
padding: same
border: replicate
scale: 1/256
weights:
  - [ 1,  4,  6,  4,  1]
  - [ 4, 16, 24, 16,  4]
  - [ 6, 24, 36, 24,  6]
  - [ 4, 16, 24, 16,  4]
  - [ 1,  4,  6,  4,  1]
