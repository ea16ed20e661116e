"""Reads PDF files. `pdf_file` reads each page, and `page_layout` turns its words into text."""
