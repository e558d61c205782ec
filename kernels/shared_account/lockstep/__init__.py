"""The CPU's schedule for markets on one clock: a group of bots takes each step together.

What one bot does next is hard for a processor to foresee, and waits for what it did last. The exits
and entries of many bots at one step are long lists of like work, on the same few trades. Each bot
gets the arithmetic of `events`, in the same order, and so the same bits.
"""
