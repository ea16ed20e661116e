"""Pure functions over text: words, passages, figures, quotes and Markdown."""
