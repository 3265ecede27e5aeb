name: laplacian
description: "The second derivative of brightness: edges in every direction."
padding: same
border: replicate
scale: 1/3  # The mean of the channels.
weights:
  - &slice
    - [ 0,  1,  0]
    - [ 1, -4,  1]
    - [ 0,  1,  0]
  - *slice
  - *slice
