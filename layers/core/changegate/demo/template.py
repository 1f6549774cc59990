"""template.yaml with its parameters, conditions and references worked out, as CloudFormation would."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cfnlint.decode import cfn_yaml

Json = dict[str, Any]
ACCOUNT, REGION = "123456789012", "us-east-1"
_HERE = Path(__file__).parent
# A wheel carries its own copy of the template, the handlers and the state machines.
PROJECT = _HERE / "project" if (_HERE / "project").is_dir() else _HERE.parents[3]
_NO_VALUE = object()
_ARNS = {
    "AWS::DynamoDB::Table": "arn:aws:dynamodb:{place}:table/{name}",
    "AWS::Events::Rule": "arn:aws:events:{place}:rule/{name}",
    "AWS::IAM::Role": f"arn:aws:iam::{ACCOUNT}:role/{{name}}",
    "AWS::Logs::LogGroup": "arn:aws:logs:{place}:log-group:{name}:*",
    "AWS::S3::Bucket": "arn:aws:s3:::{name}",
    "AWS::SQS::Queue": "arn:aws:sqs:{place}:{name}",
    "AWS::Serverless::Function": "arn:aws:lambda:{place}:function:{name}",
    "AWS::Serverless::StateMachine": "arn:aws:states:{place}:stateMachine:{name}",
}


class Template:
    def __init__(self, stack_name: str, parameters: Mapping[str, Any], endpoint: str) -> None:
        self._source = json.loads(json.dumps(cfn_yaml.load(str(PROJECT / "template.yaml"))))
        self._stack_name, self._endpoint = stack_name, endpoint
        defaults = {name: parameter["Default"] for name, parameter in self._source["Parameters"].items()}
        pseudo = {"StackName": stack_name, "AccountId": ACCOUNT, "Region": REGION, "Partition": "aws"}
        self._values = {**defaults, **parameters, **{f"AWS::{name}": value for name, value in pseudo.items()}}

    def resources(self, kind: str) -> dict[str, Json]:
        """The properties of each resource of that type, by logical id."""
        return {
            logical_id: self._resolved(resource.get("Properties", {}))
            for logical_id, resource in self._present("Resources").items()
            if resource["Type"] == kind
        }

    def functions(self) -> dict[str, Json]:
        shared, functions = self._resolved(self._source["Globals"]["Function"]), {}
        for logical_id, own in self.resources("AWS::Serverless::Function").items():
            variables = shared["Environment"]["Variables"] | own["Environment"]["Variables"]
            functions[logical_id] = shared | own | {"Environment": variables}
        return functions

    def outputs(self) -> dict[str, str]:
        return {name: self._resolved(output["Value"]) for name, output in self._present("Outputs").items()}

    def name(self, logical_id: str) -> str:
        given = self._source["Resources"][logical_id].get("Properties", {})
        fifo = self._resolved(given.get("FifoQueue")) is True
        return str(self._resolved(given.get("Name", f"{self._stack_name}-{logical_id.lower()}{'.fifo' * fifo}")))

    def arn(self, logical_id: str) -> str:
        pattern = _ARNS.get(self._source["Resources"][logical_id]["Type"], "arn:aws:other:{place}:{name}")
        return pattern.format(place=f"{REGION}:{ACCOUNT}", name=self.name(logical_id))

    def ref(self, name: str) -> Any:
        if name == "AWS::NoValue":
            return _NO_VALUE
        if name in self._values:
            return self._values[name]
        kind = self._source["Resources"][name]["Type"]
        if kind == "AWS::SQS::Queue":
            return f"{self._endpoint}/{ACCOUNT}/{self.name(name)}"
        return self.arn(name) if kind == "AWS::Serverless::StateMachine" else self.name(name)

    def _present(self, section: str) -> Json:
        return {
            name: entry
            for name, entry in self._source[section].items()
            if "Condition" not in entry or self._holds(entry["Condition"])
        }

    def _holds(self, condition: str) -> bool:
        return bool(self._resolved(self._source["Conditions"][condition]))

    def _attribute(self, name: str, attribute: str = "") -> Any:
        return self.arn(name) if attribute == "Arn" else self.name(name) if attribute else self.ref(name)

    def _resolved(self, node: Any) -> Any:
        match node:
            case {"Ref": name}:
                return self.ref(name)
            case {"Fn::GetAtt": [name, attribute]}:
                return self._attribute(name, attribute)
            case {"Fn::Sub": text}:
                return re.sub(r"\$\{(.+?)}", lambda found: str(self._attribute(*found[1].split("."))), text)
            case {"Fn::If": [condition, yes, no]}:
                return self._resolved(yes if self._holds(condition) else no)
            case {"Fn::Equals": [one, other]}:
                return self._resolved(one) == self._resolved(other)
            case {"Fn::Not": [condition]}:
                return not self._resolved(condition)
            case {"Fn::Split": [separator, text]}:
                return self._resolved(text).split(separator)
            case dict():
                return {
                    name: value for name, inner in node.items() if (value := self._resolved(inner)) is not _NO_VALUE
                }
            case list():
                return [value for value in map(self._resolved, node) if value is not _NO_VALUE]
        return node
