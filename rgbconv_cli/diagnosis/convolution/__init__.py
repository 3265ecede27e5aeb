"""Explaining the result of one convolution, or the input tensor itself.

Such a result is linear in the gain and the offset of each colour. So those are solved for, and
only the discrete choices are searched. `explain.py` takes these steps:

1. `geometry_search.py` finds the best *candidate*: the choices that decide which pixels meet which
   weights. `moves.py` proposes candidates, and `scorer.py` rates each on a few hundred outputs.
2. `value_fitting.py` finds the channel order, mean, std and bias. With them, a candidate becomes
   a *hypothesis* (`hypotheses.py`). `value_search.py` adds the faults that only the values show,
   `colour_fitting.py` a colour matrix, and `integer_fitting.py` a quantising.
3. `full_check.py` runs the best hypotheses on the whole image, as `apply` would, and
   `confirmation.py` decides which of them is reported. `careful_words.py` says how surely.
"""
