"""The HTML report: `observations` runs the model, and each topic's file makes its sections.

Names are set in HTML, as headings, captions and legends, and never inside a figure. There they
wrap, find a font for any script, and cannot be read as mathtext.
"""

from ogmm.evaluation.report.page import report

__all__ = ["report"]
