"""The layer types of networks, with a module for each family.

A family's module holds all there is to its layers:

- the class, whose `effect` is its shape rule and whose `run` computes it;
- `TYPES`, which gives the keys of each type in a network file;
- `PYTORCH` and `KERAS`, if it has them, which turn those libraries' calls into such entries.

Only the classes that flags can make, such as `Conv` and `Pool`, are in planning/layers.py instead.
A new family is listed in catalog.py.
"""
