# SPDX-License-Identifier: MIT
"""A Flask service with an N+1 loop. It connects to PostgreSQL as psql would."""
import psycopg
from flask import Flask

app = Flask(__name__)
# Prepare nothing: a statement that was prepared before tracing began is shown only by its name.
db = psycopg.connect(autocommit=True, prepare_threshold=None)
db.execute("""CREATE TABLE IF NOT EXISTS cart_items (id int PRIMARY KEY, cart int);
              INSERT INTO cart_items SELECT id, id / 97 FROM generate_series(0, 9999) id
              ON CONFLICT DO NOTHING""")


@app.get("/carts/<int:cart>")
def show_cart(cart: int) -> list[object]:
    items: list[object] = []
    for item, in db.execute("SELECT id FROM cart_items WHERE cart = %s", [cart]):
        items += db.execute("SELECT * FROM cart_items WHERE id = %s", [item])
    return items


@app.get("/health")
def health() -> str:
    return "ok\n"
