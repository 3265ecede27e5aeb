name: edges
description: Eight compass filters, each positive where that side is brighter.
padding: same
border: replicate
labels: [north, north-east, east, south-east, south, south-west, west, north-west]
scale: 1/3  # The mean of the channels.
weights:
  - - &north
      - [ 1,  2,  1]
      - [ 0,  0,  0]
      - [-1, -2, -1]
    - *north
    - *north
  - - &north_east
      - [ 0,  1,  2]
      - [-1,  0,  1]
      - [-2, -1,  0]
    - *north_east
    - *north_east
  - - &east
      - [-1,  0,  1]
      - [-2,  0,  2]
      - [-1,  0,  1]
    - *east
    - *east
  - - &south_east
      - [-2, -1,  0]
      - [-1,  0,  1]
      - [ 0,  1,  2]
    - *south_east
    - *south_east
  - - &south
      - [-1, -2, -1]
      - [ 0,  0,  0]
      - [ 1,  2,  1]
    - *south
    - *south
  - - &south_west
      - [ 0, -1, -2]
      - [ 1,  0, -1]
      - [ 2,  1,  0]
    - *south_west
    - *south_west
  - - &west
      - [ 1,  0, -1]
      - [ 2,  0, -2]
      - [ 1,  0, -1]
    - *west
    - *west
  - - &north_west
      - [ 2,  1,  0]
      - [ 1,  0, -1]
      - [ 0, -1, -2]
    - *north_west
    - *north_west
