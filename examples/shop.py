"""Shows an order and a report from PostgreSQL, once a second. Connects as psql would."""
import os
import time

import psycopg

db = psycopg.connect(autocommit=True)
db.execute("""CREATE TEMP TABLE items AS
              SELECT id, id / 3 AS order_id, id % 97 AS price FROM generate_series(1, 200000) id;
              CREATE INDEX ON items (id); CREATE INDEX ON items (order_id)""")


def show_order(order):
    for item, in db.execute("SELECT id FROM items WHERE order_id = %s", [order]):
        db.execute(f"SELECT price FROM items WHERE id = {item}")


def show_report():
    db.execute("SELECT sum(price) FROM items WHERE price > 50")


print("PID", os.getpid(), flush=True)
for order in range(1, 60000):
    show_order(order)
    show_report()
    time.sleep(1)
