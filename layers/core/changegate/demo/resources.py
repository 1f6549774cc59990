"""Creating what the template declares through AWS's API, since moto's CloudFormation drops half of it."""

import json
import re
from typing import Any

from changegate.aws.clients import Clients
from changegate.demo.template import ACCOUNT, PROJECT, Json, Template

_TABLE_SHAPE = ("BillingMode", "KeySchema", "AttributeDefinitions", "GlobalSecondaryIndexes")


def create_storage(clients: Clients, template: Template) -> None:
    """The tables, queues and buckets, and the rules and notifications between them."""
    for logical_id, table in template.resources("AWS::DynamoDB::Table").items():
        name = template.name(logical_id)
        clients["dynamodb"].create_table(TableName=name, **{part: table[part] for part in _TABLE_SHAPE})
        clients["dynamodb"].update_time_to_live(
            TableName=name, TimeToLiveSpecification=table["TimeToLiveSpecification"]
        )
    queues = template.resources("AWS::SQS::Queue")
    for logical_id in sorted(queues, key=lambda one: "RedrivePolicy" in queues[one]):
        attributes = {
            name: one if isinstance(one, str) else json.dumps(one) for name, one in queues[logical_id].items()
        }
        clients["sqs"].create_queue(QueueName=template.name(logical_id), Attributes=attributes)
    for logical_id, bucket in template.resources("AWS::S3::Bucket").items():
        name, s3 = template.name(logical_id), clients["s3"]
        s3.create_bucket(Bucket=name)
        s3.put_bucket_versioning(Bucket=name, VersioningConfiguration=bucket["VersioningConfiguration"])
        notifications = [
            {
                "QueueArn": one["Queue"],
                "Events": [one["Event"]],
                "Filter": {"Key": {"FilterRules": one["Filter"]["S3Key"]["Rules"]}},
            }
            for one in bucket["NotificationConfiguration"]["QueueConfigurations"]
        ]
        s3.put_bucket_notification_configuration(
            Bucket=name, NotificationConfiguration={"QueueConfigurations": notifications}
        )
    for logical_id, rule in template.resources("AWS::Events::Rule").items():
        clients["events"].put_rule(Name=template.name(logical_id), EventPattern=json.dumps(rule["EventPattern"]))
        clients["events"].put_targets(Rule=template.name(logical_id), Targets=rule["Targets"])


def create_state_machine(clients: Clients, machine: Json) -> None:
    substitutions: dict[str, Any] = machine["DefinitionSubstitutions"]
    text = (PROJECT / machine["DefinitionUri"]).read_text(encoding="utf-8")
    definition = re.sub(r"\$\{(\w+)}", lambda found: str(substitutions[found[1]]), text)
    clients["stepfunctions"].create_state_machine(
        name=machine["Name"], definition=definition, roleArn=f"arn:aws:iam::{ACCOUNT}:role/{machine['Name']}"
    )
