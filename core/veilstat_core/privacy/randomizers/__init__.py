"""What a person runs on their own value before anyone sees it. These files need numpy alone, so devices share them.

Guarantee: for any two inputs and any public coins, each report's probabilities differ by a factor of at most e^epsilon.

Every randomizer works in the same way. The input and the public coins put the k symbols in some order, best first.
A `Response` draws a rank in that order, without looking at the input, and the symbol of that rank is reported. Every
symbol has one rank, and no rank is more than e^epsilon times as likely as another. So rounding, a NaN or a hostile
coin can spoil the order, and with it the accuracy, but not the privacy. A report of several symbols splits epsilon.
"""
