"""Serves a module's WSGI application on loopback: wsgi.py MODULE PORT. With ONE_AT_A_TIME set, it handles one request at a time."""
import importlib
import os
import socketserver
import sys
import threading
from wsgiref import simple_server


class Server(socketserver.ThreadingMixIn, simple_server.WSGIServer):
    daemon_threads = True
    request_queue_size = 128


module, port = sys.argv[1:]
# The services read the command line as their own.
del sys.argv[1:]
application = importlib.import_module(module).application
lock = threading.Lock()


def in_turn(environ, start_response):
    with lock:
        return application(environ, start_response)


served = in_turn if 'ONE_AT_A_TIME' in os.environ else application
simple_server.make_server('127.0.0.1', int(port), served, Server).serve_forever()
