"""Finding out why another program, a *port*, gets other numbers from the same image.

A *dump* is what the port has saved. The *baseline* is what rgbconv computes with the user's
options. A *suspect* is one way in which the port may differ, stated as a change of settings.
`diagnose` looks for the simplest suspects with which rgbconv reproduces the dump.

    diagnose.py     the entry function
    observed/       reads a dump, and measures how far a result is from it
    suspects/       every known difference, with its words and its fix; catalogue.py lists the kinds
    ending.py       the activation, the rounding and the overflow that finish a sum
    search.py       tries candidates, whatever they are
    convolution/    candidates for a result that is linear in the image, where values are solved for
    network/        candidates for deeper layers, where each one has to be run
    evidence.py     says how many values differ, by how much and where; picture.py draws that
    usual_noise.py  measures how much error a camera's noise would leave
    intent.py       tells a fault from a fact
    conclusion.py   turns what was found into the records
    answer.py       the records that the user gets
"""
