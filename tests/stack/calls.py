"""Events and requests that several of these tests make."""

import json
from urllib.parse import parse_qsl, urlsplit

from changegate.aws.http import body_of

FUNCTIONS = {"filter": "FilterFunction", "compare": "CompareFunction", "files": "CompareFunction"}
SWEEP = {"detail-type": "Scheduled Event", "source": "aws.events"}


def csv_of(ids, value="a"):
    return "id,value\n" + "".join(f"{one},{value}\n" for one in ids)


def items(name, records, **options):
    return {"items": records, "configuration": {"masterKey": name, "idField": "id", **options}}


def source(name, address, **options):
    return {"source": address, "configuration": {"masterKey": name, "idField": "id", **options}}


def files(source_file, target_file, **options):
    return {"uniqueKeys": "id", "inputMode": "filePath", "sourceFile": source_file, "targetFile": target_file} | options


def ids(stack):
    return [sorted(message["id"] for message in messages) for messages in stack.drain().values()]


def respond(stack, url, body=None, *, version="2.0", **headers):
    """The function's response to a GET, or to a POST if there is a body. Format 1.0 comes through a named stage."""
    parts, method = urlsplit(url), "GET" if body is None else "POST"
    route = parts.path.rpartition("/")[2]
    context = {"domainName": "api.example.com"}
    event = {"headers": headers, "queryStringParameters": dict(parse_qsl(parts.query)) or None}
    event["body"] = body if body is None or isinstance(body, str) else json.dumps(body)
    if version == "2.0":
        event |= {"routeKey": f"{method} /{route}", "rawPath": f"/{route}"}
        event["requestContext"] = context | {"http": {"method": method}}
    else:
        event |= {"httpMethod": method, "path": f"/{route}", "requestContext": context | {"path": f"/prod/{route}"}}
    return stack.invoke(FUNCTIONS.get(route, "InvalidateFunction"), event)


def http(stack, url, body=None, **more):
    response = respond(stack, url, body, **more)
    return response["statusCode"], body_of(response)


def failing(function, errors):
    """An interceptor under which the next calls of a function raise these errors, one each."""

    def intercept(called, event, call):
        if called == function and errors:
            raise errors.pop(0)
        return call()

    return intercept
