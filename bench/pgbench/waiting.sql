-- Waits on a queue that nobody feeds.
SELECT dequeue('nothing');
