-- A service's log in format 1, which must go on opening.
PRAGMA application_id = 1128808777;
PRAGMA user_version = 1;
CREATE TABLE replies (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL, digest TEXT NOT NULL UNIQUE, dialogue TEXT NOT NULL,
    reply TEXT NOT NULL, time TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ', 'now'))
);
CREATE INDEX replies_by_id ON replies (id);
CREATE TABLE outcomes (
    id TEXT PRIMARY KEY, outcome TEXT NOT NULL, sold_price REAL,
    time TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ', 'now'))
);
INSERT INTO replies VALUES (
    1, 'a1', '81f9fd6d98f50aa0246f757e5bc4055a64f6a62f4bc71286945814d1cb10f506',
    '{"id": "a1", "listing": {"title": "Lamp", "price": 100}, "messages": [{"role": "buyer", "content": "80?"}]}',
    '{"role": "seller", "type": "message", "content": "$90?", "price": 90.0, "status": "open", "score": 7.5}',
    '2026-12-25T22:30:00.000Z'
);
INSERT INTO outcomes VALUES ('a1', 'deal', 90.0, '2026-12-25T22:31:00.000Z');
