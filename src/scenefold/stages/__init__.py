"""Transform tables into tables. A stage does no file I/O and imports only earlier stages:

select, ingest, validate, decisions, vocabulary, merge, model, audit, agreement, queue

`resolve` chains the stages from decisions to queue, for both the build and the review page.
"""
