-- \gset: each client has a queue of its own, and fails unless its enqueue answers true.
\set sent random(1, 1000000)
SELECT enqueue('own' || :client_id, ARRAY[:sent, -:sent]::int4[], 0) AS put \gset
\if not :put
\set failure 1 / 0
\endif
SELECT dequeue_int4('own' || :client_id) AS item \gset
