"""Write the plain CloudFormation that SAM's transform makes of a template. Runs in SAM CLI's environment, offline."""

import json
import sys
from pathlib import Path

import boto3
from samcli.yamlhelper import yaml_parse
from samtranslator.parser.parser import Parser
from samtranslator.translator.translator import Translator


def main(source: Path, target: Path) -> None:
    template = yaml_parse(source.read_text())
    for resource in template["Resources"].values():
        for name in {"CodeUri", "ContentUri", "DefinitionUri"} & set(resource.get("Properties", ())):
            resource["Properties"][name] = "s3://bucket/key"  # As `sam deploy` would, once it has uploaded them.
    translator = Translator(None, Parser(), boto_session=boto3.Session(region_name="us-east-1"))
    target.parent.mkdir(exist_ok=True)
    target.write_text(json.dumps(translator.translate(template, {}, get_managed_policy_map=dict), indent=1))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
