name: box_blur
description: The mean of a 5×5 window.
padding: same
border: replicate
scale: 1/25
weights:
  - [1, 1, 1, 1, 1]
  - [1, 1, 1, 1, 1]
  - [1, 1, 1, 1, 1]
  - [1, 1, 1, 1, 1]
  - [1, 1, 1, 1, 1]
