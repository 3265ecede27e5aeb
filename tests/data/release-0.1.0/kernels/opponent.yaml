name: opponent
description: Edges between red and green, and between blue and yellow.
padding: same
border: replicate
labels: [red-green-x, red-green-y, blue-yellow-x, blue-yellow-y]
scale: 1/2
weights:
  # red-green-x
  - - - [-2,  0,  2]
      - [-4,  0,  4]
      - [-2,  0,  2]
    - - [ 2,  0, -2]
      - [ 4,  0, -4]
      - [ 2,  0, -2]
    - - [0, 0, 0]
      - [0, 0, 0]
      - [0, 0, 0]
  # red-green-y
  - - - [-2, -4, -2]
      - [ 0,  0,  0]
      - [ 2,  4,  2]
    - - [ 2,  4,  2]
      - [ 0,  0,  0]
      - [-2, -4, -2]
    - - [0, 0, 0]
      - [0, 0, 0]
      - [0, 0, 0]
  # blue-yellow-x
  - - - [ 1,  0, -1]
      - [ 2,  0, -2]
      - [ 1,  0, -1]
    - - [ 1,  0, -1]
      - [ 2,  0, -2]
      - [ 1,  0, -1]
    - - [-2,  0,  2]
      - [-4,  0,  4]
      - [-2,  0,  2]
  # blue-yellow-y
  - - - [ 1,  2,  1]
      - [ 0,  0,  0]
      - [-1, -2, -1]
    - - [ 1,  2,  1]
      - [ 0,  0,  0]
      - [-1, -2, -1]
    - - [-2, -4, -2]
      - [ 0,  0,  0]
      - [ 2,  4,  2]
