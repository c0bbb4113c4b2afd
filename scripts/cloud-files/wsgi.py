"""Serves a module's WSGI application on loopback: wsgi.py MODULE PORT."""
import importlib
import socketserver
import sys
from wsgiref import simple_server


class Server(socketserver.ThreadingMixIn, simple_server.WSGIServer):
    daemon_threads = True
    request_queue_size = 128


module, port = sys.argv[1:]
# The services read the command line as their own.
del sys.argv[1:]
application = importlib.import_module(module).application
simple_server.make_server('127.0.0.1', int(port), application, Server).serve_forever()
