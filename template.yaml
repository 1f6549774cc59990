AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: changegate passes on only the records that changed, and compares datasets.

Metadata:
  AWS::CloudFormation::Interface:
    ParameterGroups:
      - Label: {default: Sources and queues}
        Parameters: [AllowedSourceArns, AllowedQueueArns, FifoQueues, MaxReceiveCount, PageFunctionArn]
      - Label: {default: Capacity}
        Parameters: [MemorySize, UploadConcurrency, MaxConcurrency, ApiRequestsPerSecond]
      - Label: {default: Retention}
        Parameters: [UploadRetentionDays, ResultRetentionDays, LogRetentionDays]
      - Label: {default: Security}
        Parameters: [KmsKeyArn, PermissionsBoundaryArn]
      - Label: {default: Alarms}
        Parameters: [AlarmTopicArn, MinimumSkipRate]

Parameters:
  AllowedSourceArns:
    Type: String
    Default: ""
    Description: >-
      Your own buckets that may be read, each followed by its allowed prefixes:
      arn:aws:s3:::mine,arn:aws:s3:::mine/acme/*
    AllowedPattern: '^((arn:[a-z-]+:s3:::[a-z0-9.-]+)(,\2/[^,*?$]*\*)+(,(?=arn)|$))*$'
    ConstraintDescription: must list each bucket's ARN, then the ARNs of its prefixes, each ending in *
  AllowedQueueArns:
    Type: String
    Default: ""
    Description: Queues in this region that a collection may name as its own, comma-separated. A name may hold *.
    AllowedPattern: '^(arn:[a-z-]+:sqs:[a-z0-9-]+:\d{12}:[\w.*-]+(,(?=arn)|$))*$'
    ConstraintDescription: must be a comma-separated list of queue ARNs
  FifoQueues:
    Type: String
    Default: "false"
    AllowedValues: ["false", "true"]
    Description: Make the three change queues FIFO. Changing this replaces them.
  MaxReceiveCount:
    Type: Number
    Default: 10
    MinValue: 1
    MaxValue: 1000
    Description: How often your consumer may fail on a change before it moves to a dead-letter queue.
  PageFunctionArn:
    Type: String
    Default: ""
    Description: A function of yours that fetches one page of records. If given, the paged sync is deployed on it.
    AllowedPattern: '^(arn:[a-z-]+:lambda:[a-z0-9-]+:\d{12}:function:[\w:$-]+)?$'
    ConstraintDescription: must be a function's ARN
  MemorySize:
    Type: Number
    Default: 3008
    MinValue: 1024
    MaxValue: 10240
    Description: MB for filter and compare. 3008 is the most that a new account gets; 3538 buys two whole vCPUs.
  UploadConcurrency:
    Type: String
    Default: ""
    Description: How many uploads may be processed at once. Without it, as many as your Lambda quota allows.
    AllowedPattern: '^([2-9]|[1-9]\d\d?|1000)?$'
    ConstraintDescription: must be a number from 2 to 1000
  MaxConcurrency:
    Type: Number
    Default: 40
    MinValue: 1
    MaxValue: 1000
    Description: How many parts of one distributed run are processed at once. Keep it under your Lambda quota.
  ApiRequestsPerSecond:
    Type: Number
    Default: 50
    MinValue: 1
    MaxValue: 5000
    Description: The rate and the burst past which a route answers 429.
  UploadRetentionDays:
    Type: Number
    Default: 90
    MinValue: 15
    Description: How long objects under incoming/ and files/ are kept.
  ResultRetentionDays:
    Type: Number
    Default: 30
    MinValue: 30
    Description: How long objects under results/ are kept. Messages point there, and must not outlive them.
  LogRetentionDays:
    Type: Number
    Default: 30
    AllowedValues: [7, 14, 30, 60, 90, 180, 365, 731, 1827, 3653]
    Description: How long function logs and access logs are kept.
  KmsKeyArn:
    Type: String
    Default: ""
    Description: Your key for the table, the bucket and the change queues. Without one, AWS's keys encrypt them.
    AllowedPattern: '^(arn:[a-z-]+:kms:[a-z0-9-]+:\d{12}:key/[\w-]+)?$'
    ConstraintDescription: must be a key's ARN, not an alias
  PermissionsBoundaryArn:
    Type: String
    Default: ""
    Description: A permissions boundary for every role in the stack.
    AllowedPattern: '^(arn:[a-z-]+:iam::(\d{12}|aws):policy/.+)?$'
    ConstraintDescription: must be a policy's ARN
  AlarmTopicArn:
    Type: String
    Default: ""
    Description: The SNS topic that alarms go to. Without one, the stack makes its own.
    AllowedPattern: '^(arn:[a-z-]+:sns:[a-z0-9-]+:\d{12}:[\w-]+)?$'
    ConstraintDescription: must be a topic's ARN
  MinimumSkipRate:
    Type: Number
    Default: 50
    MinValue: 0
    MaxValue: 100
    Description: Alarm when less than this percentage of a call's known records is unchanged. 0 never alarms.

Conditions:
  HasSources: !Not [!Equals [!Ref AllowedSourceArns, ""]]
  HasQueues: !Not [!Equals [!Ref AllowedQueueArns, ""]]
  HasPageFunction: !Not [!Equals [!Ref PageFunctionArn, ""]]
  LimitsUploads: !Not [!Equals [!Ref UploadConcurrency, ""]]
  HasKey: !Not [!Equals [!Ref KmsKeyArn, ""]]
  HasBoundary: !Not [!Equals [!Ref PermissionsBoundaryArn, ""]]
  NeedsTopic: !Equals [!Ref AlarmTopicArn, ""]
  IsFifo: !Equals [!Ref FifoQueues, "true"]

Globals:
  Function:
    Runtime: python3.13
    Architectures: [arm64]
    Handler: app.handler
    Layers: [!Ref CoreLayer]
    Timeout: 900
    EphemeralStorage: {Size: 10240}
    Tracing: Active
    Environment:
      Variables:
        STACK_NAME: !Ref AWS::StackName
        BUCKET_NAME: !Ref Bucket
        ALLOWED_SOURCE_ARNS: !Ref AllowedSourceArns
        OPENBLAS_NUM_THREADS: "1" # numpy would start threads for linear algebra, which nothing here does.

Resources:
  # Storage. It outlives the stack.

  Table:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
        - {AttributeName: listed, AttributeType: S}
      GlobalSecondaryIndexes:
        - IndexName: collections
          KeySchema:
            - {AttributeName: listed, KeyType: HASH}
          Projection: {ProjectionType: KEYS_ONLY}
      TimeToLiveSpecification: {AttributeName: expires, Enabled: true}
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}
      SSESpecification: !If [HasKey, {SSEEnabled: true, SSEType: KMS, KMSMasterKeyId: !Ref KmsKeyArn}, !Ref AWS::NoValue]

  Bucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    DependsOn: UploadQueuePolicy # S3 tries the queue when the notification is set.
    Properties:
      VersioningConfiguration: {Status: Enabled}
      OwnershipControls:
        Rules: [{ObjectOwnership: BucketOwnerEnforced}]
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - !If
            - HasKey
            - BucketKeyEnabled: true
              ServerSideEncryptionByDefault: {SSEAlgorithm: "aws:kms", KMSMasterKeyID: !Ref KmsKeyArn}
            - ServerSideEncryptionByDefault: {SSEAlgorithm: AES256}
      NotificationConfiguration:
        QueueConfigurations:
          # No role of the stack may write under incoming/, so nothing that it does can trigger it.
          - Event: s3:ObjectCreated:*
            Queue: !GetAtt UploadQueue.Arn
            Filter:
              S3Key:
                Rules: [{Name: prefix, Value: incoming/}]
      LifecycleConfiguration:
        # state/layers/, state/outbox/ and state/undeliverable/ never expire: only the code knows what is still needed.
        Rules:
          - Id: leftovers
            Status: Enabled
            ExpiredObjectDeleteMarker: true
            NoncurrentVersionExpiration: {NoncurrentDays: 15} # An upload's event can wait 14 days for its version.
            AbortIncompleteMultipartUpload: {DaysAfterInitiation: 2}
          - Id: seen
            Status: Enabled
            Prefix: state/seen/
            ExpirationInDays: 15
            NoncurrentVersionExpiration: {NoncurrentDays: 1}
          - Id: work
            Status: Enabled
            Prefix: state/work/
            ExpirationInDays: 15
            NoncurrentVersionExpiration: {NoncurrentDays: 1}
          - {Id: results, Status: Enabled, Prefix: results/, ExpirationInDays: !Ref ResultRetentionDays}
          - {Id: incoming, Status: Enabled, Prefix: incoming/, ExpirationInDays: !Ref UploadRetentionDays}
          - {Id: files, Status: Enabled, Prefix: files/, ExpirationInDays: !Ref UploadRetentionDays}

  BucketPolicy:
    Type: AWS::S3::BucketPolicy
    Properties:
      Bucket: !Ref Bucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: TlsOnly
            Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt Bucket.Arn, !Sub "${Bucket.Arn}/*"]
            Condition: {Bool: {aws:SecureTransport: "false"}}

  # The changes.

  CreatedQueue:
    Type: AWS::SQS::Queue
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      MessageRetentionPeriod: 1209600
      MaximumMessageSize: 1048576
      KmsMasterKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]
      SqsManagedSseEnabled: !If [HasKey, !Ref AWS::NoValue, true]
      FifoQueue: !If [IsFifo, true, !Ref AWS::NoValue]
      DeduplicationScope: !If [IsFifo, messageGroup, !Ref AWS::NoValue]
      FifoThroughputLimit: !If [IsFifo, perMessageGroupId, !Ref AWS::NoValue]
      VisibilityTimeout: 360
      RedrivePolicy: {deadLetterTargetArn: !GetAtt CreatedDeadLetters.Arn, maxReceiveCount: !Ref MaxReceiveCount}

  CreatedDeadLetters:
    Type: AWS::SQS::Queue
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      MessageRetentionPeriod: 1209600
      MaximumMessageSize: 1048576
      KmsMasterKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]
      SqsManagedSseEnabled: !If [HasKey, !Ref AWS::NoValue, true]
      FifoQueue: !If [IsFifo, true, !Ref AWS::NoValue]

  UpdatedQueue:
    Type: AWS::SQS::Queue
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      MessageRetentionPeriod: 1209600
      MaximumMessageSize: 1048576
      KmsMasterKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]
      SqsManagedSseEnabled: !If [HasKey, !Ref AWS::NoValue, true]
      FifoQueue: !If [IsFifo, true, !Ref AWS::NoValue]
      DeduplicationScope: !If [IsFifo, messageGroup, !Ref AWS::NoValue]
      FifoThroughputLimit: !If [IsFifo, perMessageGroupId, !Ref AWS::NoValue]
      VisibilityTimeout: 360
      RedrivePolicy: {deadLetterTargetArn: !GetAtt UpdatedDeadLetters.Arn, maxReceiveCount: !Ref MaxReceiveCount}

  UpdatedDeadLetters:
    Type: AWS::SQS::Queue
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      MessageRetentionPeriod: 1209600
      MaximumMessageSize: 1048576
      KmsMasterKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]
      SqsManagedSseEnabled: !If [HasKey, !Ref AWS::NoValue, true]
      FifoQueue: !If [IsFifo, true, !Ref AWS::NoValue]

  DeletedQueue:
    Type: AWS::SQS::Queue
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      MessageRetentionPeriod: 1209600
      MaximumMessageSize: 1048576
      KmsMasterKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]
      SqsManagedSseEnabled: !If [HasKey, !Ref AWS::NoValue, true]
      FifoQueue: !If [IsFifo, true, !Ref AWS::NoValue]
      DeduplicationScope: !If [IsFifo, messageGroup, !Ref AWS::NoValue]
      FifoThroughputLimit: !If [IsFifo, perMessageGroupId, !Ref AWS::NoValue]
      VisibilityTimeout: 360
      RedrivePolicy: {deadLetterTargetArn: !GetAtt DeletedDeadLetters.Arn, maxReceiveCount: !Ref MaxReceiveCount}

  DeletedDeadLetters:
    Type: AWS::SQS::Queue
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      MessageRetentionPeriod: 1209600
      MaximumMessageSize: 1048576
      KmsMasterKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]
      SqsManagedSseEnabled: !If [HasKey, !Ref AWS::NoValue, true]
      FifoQueue: !If [IsFifo, true, !Ref AWS::NoValue]

  ChangeQueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues:
        - !Ref CreatedQueue
        - !Ref UpdatedQueue
        - !Ref DeletedQueue
        - !Ref CreatedDeadLetters
        - !Ref UpdatedDeadLetters
        - !Ref DeletedDeadLetters
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: TlsOnly
            Effect: Deny
            Principal: "*"
            Action: sqs:*
            Resource: "*"
            Condition: {Bool: {aws:SecureTransport: "false"}}

  # Uploads. Their events name objects and hold no records, so SQS's own key encrypts them.

  UploadQueue:
    Type: AWS::SQS::Queue
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true
      VisibilityTimeout: 960 # Just past the function's timeout. Twelve tries take three hours.
      RedrivePolicy: {deadLetterTargetArn: !GetAtt FailedUploads.Arn, maxReceiveCount: 12}

  FailedUploads:
    Type: AWS::SQS::Queue
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true

  UploadQueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [!Ref UploadQueue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: TlsOnly
            Effect: Deny
            Principal: "*"
            Action: sqs:*
            Resource: !GetAtt UploadQueue.Arn
            Condition: {Bool: {aws:SecureTransport: "false"}}
          - Sid: BucketsOfThisAccount
            Effect: Allow
            Principal: {Service: s3.amazonaws.com}
            Action: sqs:SendMessage
            Resource: !GetAtt UploadQueue.Arn
            Condition: {StringEquals: {aws:SourceAccount: !Ref AWS::AccountId}}
          - !If
            - HasSources
            - Sid: SourceUploads
              Effect: Allow
              Principal: {Service: events.amazonaws.com}
              Action: sqs:SendMessage
              Resource: !GetAtt UploadQueue.Arn
              Condition: {ArnEquals: {aws:SourceArn: !GetAtt SourceUploads.Arn}}
            - !Ref AWS::NoValue

  FailedUploadsPolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [!Ref FailedUploads]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: TlsOnly
            Effect: Deny
            Principal: "*"
            Action: sqs:*
            Resource: !GetAtt FailedUploads.Arn
            Condition: {Bool: {aws:SecureTransport: "false"}}
          - !If
            - HasSources
            - Sid: SourceUploads
              Effect: Allow
              Principal: {Service: events.amazonaws.com}
              Action: sqs:SendMessage
              Resource: !GetAtt FailedUploads.Arn
              Condition: {ArnEquals: {aws:SourceArn: !GetAtt SourceUploads.Arn}}
            - !Ref AWS::NoValue

  SourceUploads:
    Type: AWS::Events::Rule
    Condition: HasSources
    Properties:
      Description: Uploads to your own buckets, once they send their events to EventBridge.
      EventPattern:
        source: [aws.s3]
        detail-type: [Object Created]
        resources: !Split [",", !Ref AllowedSourceArns]
      Targets:
        - Id: uploads
          Arn: !GetAtt UploadQueue.Arn
          DeadLetterConfig: {Arn: !GetAtt FailedUploads.Arn}

  # The functions. They spell out the ARNs of state machines, since those refer back to them.

  CoreLayer:
    Type: AWS::Serverless::LayerVersion
    Metadata: {BuildMethod: makefile, BuildArchitecture: arm64}
    Properties:
      LayerName: !Sub ${AWS::StackName}-core
      Description: The changegate package and its dependencies.
      ContentUri: layers/core
      CompatibleRuntimes: [python3.13]
      CompatibleArchitectures: [arm64]
      RetentionPolicy: Delete

  FilterFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile, ContextPath: functions}
    Properties:
      Description: Passes on only the records that changed.
      CodeUri: functions/filter
      MemorySize: !Ref MemorySize
      Role: !GetAtt FilterRole.Arn
      LoggingConfig: {LogGroup: !Ref FilterLogs}
      Environment:
        Variables:
          TABLE_NAME: !Ref Table
          CREATED_QUEUE_URL: !Ref CreatedQueue
          UPDATED_QUEUE_URL: !Ref UpdatedQueue
          DELETED_QUEUE_URL: !Ref DeletedQueue
          ALLOWED_QUEUE_ARNS: !Ref AllowedQueueArns
          STATE_MACHINE_ARN: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${AWS::StackName}-distributed-filter
          BACKGROUND_MACHINE_ARN: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${AWS::StackName}-background-filter
      Events:
        Uploads:
          Type: SQS
          Properties:
            Queue: !GetAtt UploadQueue.Arn
            BatchSize: 1 # Each upload gets the whole timeout.
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: !If [LimitsUploads, {MaximumConcurrency: !Ref UploadConcurrency}, !Ref AWS::NoValue]
        Sweep:
          Type: Schedule
          Properties:
            Description: Finishes deliveries, reports what is stuck, and cleans up.
            Schedule: rate(5 minutes)

  FilterLogs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties: {RetentionInDays: !Ref LogRetentionDays}

  FilterRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}]
      Policies:
        - PolicyName: filter
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action:
                  - dynamodb:BatchGetItem
                  - dynamodb:BatchWriteItem
                  - dynamodb:PutItem
                  - dynamodb:DeleteItem
                  - dynamodb:Query
                Resource: !GetAtt Table.Arn
              - Effect: Allow
                Action: [dynamodb:Query]
                Resource: !Sub ${Table.Arn}/index/collections
              - Effect: Allow
                Action: [s3:ListBucket]
                Resource: !GetAtt Bucket.Arn
              - Effect: Allow
                Action: [s3:GetObject, s3:GetObjectVersion]
                Resource: !Sub ${Bucket.Arn}/*
              - Effect: Allow
                Action: [s3:PutObject]
                Resource:
                  - !Sub ${Bucket.Arn}/state/*
                  - !Sub ${Bucket.Arn}/results/*
              - Effect: Allow
                Action: [s3:DeleteObject]
                Resource: !Sub ${Bucket.Arn}/state/*
              - !If
                - HasSources
                - Effect: Allow
                  Action: [s3:GetObject, s3:GetObjectVersion, s3:ListBucket]
                  Resource: !Split [",", !Ref AllowedSourceArns]
                - !Ref AWS::NoValue
              - Effect: Allow
                Action: [sqs:SendMessage]
                Resource:
                  - !GetAtt CreatedQueue.Arn
                  - !GetAtt UpdatedQueue.Arn
                  - !GetAtt DeletedQueue.Arn
              - !If
                - HasQueues
                - Effect: Allow
                  Action: [sqs:SendMessage]
                  Resource: !Split [",", !Ref AllowedQueueArns]
                - !Ref AWS::NoValue
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                Resource: !GetAtt UploadQueue.Arn
              - Effect: Allow
                Action: [states:StartExecution]
                Resource:
                  - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${AWS::StackName}-distributed-filter
                  - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${AWS::StackName}-background-filter
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt FilterLogs.Arn
              - Effect: Allow
                Action: [xray:PutTraceSegments, xray:PutTelemetryRecords]
                Resource: "*" # X-Ray has no resources to name.
              - !If
                - HasKey
                - Effect: Allow
                  Action: [kms:Decrypt, kms:GenerateDataKey]
                  Resource: !Ref KmsKeyArn
                - !Ref AWS::NoValue

  InvalidateFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile, ContextPath: functions}
    Properties:
      Description: Forgets fingerprints, and shows collections and jobs.
      CodeUri: functions/invalidate
      MemorySize: 1769
      Role: !GetAtt InvalidateRole.Arn
      LoggingConfig: {LogGroup: !Ref InvalidateLogs}
      Environment:
        Variables:
          TABLE_NAME: !Ref Table
          EXECUTION_ARN_PREFIX: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${AWS::StackName}-

  InvalidateLogs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties: {RetentionInDays: !Ref LogRetentionDays}

  InvalidateRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}]
      Policies:
        - PolicyName: invalidate
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action:
                  - dynamodb:BatchGetItem
                  - dynamodb:BatchWriteItem
                  - dynamodb:PutItem
                  - dynamodb:Query
                Resource: !GetAtt Table.Arn
              - Effect: Allow
                Action: [dynamodb:Query]
                Resource: !Sub ${Table.Arn}/index/collections
              - Effect: Allow
                Action: [s3:ListBucket]
                Resource: !GetAtt Bucket.Arn
              - Effect: Allow
                Action: [s3:GetObject, s3:PutObject, s3:DeleteObject]
                Resource: !Sub ${Bucket.Arn}/state/layers/*
              - Effect: Allow
                Action: [states:DescribeExecution]
                Resource:
                  - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${AWS::StackName}-distributed-filter:*
                  - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${AWS::StackName}-background-filter:*
                  - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${AWS::StackName}-distributed-compare:*
                  - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${AWS::StackName}-background-compare:*
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt InvalidateLogs.Arn
              - Effect: Allow
                Action: [xray:PutTraceSegments, xray:PutTelemetryRecords]
                Resource: "*" # X-Ray has no resources to name.
              - !If
                - HasKey
                - Effect: Allow
                  Action: [kms:Decrypt, kms:GenerateDataKey]
                  Resource: !Ref KmsKeyArn
                - !Ref AWS::NoValue

  CompareFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile, ContextPath: functions}
    Properties:
      Description: Compares two datasets.
      CodeUri: functions/compare
      MemorySize: !Ref MemorySize
      Role: !GetAtt CompareRole.Arn
      LoggingConfig: {LogGroup: !Ref CompareLogs}
      Environment:
        Variables:
          STATE_MACHINE_ARN: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${AWS::StackName}-distributed-compare
          BACKGROUND_MACHINE_ARN: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${AWS::StackName}-background-compare

  CompareLogs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties: {RetentionInDays: !Ref LogRetentionDays}

  CompareRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}]
      Policies:
        - PolicyName: compare
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [s3:ListBucket]
                Resource: !GetAtt Bucket.Arn
              - Effect: Allow
                Action: [s3:GetObject, s3:GetObjectVersion]
                Resource: !Sub ${Bucket.Arn}/*
              - Effect: Deny
                Action: [s3:GetObject, s3:GetObjectVersion]
                Resource:
                  - !Sub ${Bucket.Arn}/state/layers/*
                  - !Sub ${Bucket.Arn}/state/seen/*
                  - !Sub ${Bucket.Arn}/state/outbox/*
                  - !Sub ${Bucket.Arn}/state/undeliverable/*
                  - !Sub ${Bucket.Arn}/config/*
              - Effect: Allow
                Action: [s3:PutObject]
                Resource:
                  - !Sub ${Bucket.Arn}/results/*
                  - !Sub ${Bucket.Arn}/state/work/*
                  - !Sub ${Bucket.Arn}/files/* # A presigned upload is made with this role.
              - !If
                - HasSources
                - Effect: Allow
                  Action: [s3:GetObject, s3:GetObjectVersion, s3:ListBucket]
                  Resource: !Split [",", !Ref AllowedSourceArns]
                - !Ref AWS::NoValue
              - Effect: Allow
                Action: [states:StartExecution]
                Resource:
                  - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${AWS::StackName}-distributed-compare
                  - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${AWS::StackName}-background-compare
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt CompareLogs.Arn
              - Effect: Allow
                Action: [xray:PutTraceSegments, xray:PutTelemetryRecords]
                Resource: "*" # X-Ray has no resources to name.
              - !If
                - HasKey
                - Effect: Allow
                  Action: [kms:Decrypt, kms:GenerateDataKey]
                  Resource: !Ref KmsKeyArn
                - !Ref AWS::NoValue

  # State machines.

  DistributedFilter:
    Type: AWS::Serverless::StateMachine
    Properties:
      Name: !Sub ${AWS::StackName}-distributed-filter
      DefinitionUri: statemachines/distributed.asl.json
      DefinitionSubstitutions:
        FunctionArn: !GetAtt FilterFunction.Arn
        Bucket: !Ref Bucket
        MaxConcurrency: !Ref MaxConcurrency
      Tracing: {Enabled: true}
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      Policies:
        - Version: "2012-10-17"
          Statement:
            - Effect: Allow
              Action: [lambda:InvokeFunction]
              Resource: !GetAtt FilterFunction.Arn
            - Effect: Allow
              Action: [s3:GetObject, s3:PutObject, s3:ListMultipartUploadParts, s3:AbortMultipartUpload]
              Resource: !Sub ${Bucket.Arn}/state/work/*
            - Effect: Allow
              Action: [states:StartExecution]
              Resource: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${AWS::StackName}-distributed-filter
            - Effect: Allow
              Action: [states:DescribeExecution, states:StopExecution, states:RedriveExecution]
              Resource:
                - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${AWS::StackName}-distributed-filter:*
                - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${AWS::StackName}-distributed-filter/*
            - !If
              - HasKey
              - Effect: Allow
                Action: [kms:Decrypt, kms:GenerateDataKey]
                Resource: !Ref KmsKeyArn
              - !Ref AWS::NoValue

  DistributedCompare:
    Type: AWS::Serverless::StateMachine
    Properties:
      Name: !Sub ${AWS::StackName}-distributed-compare
      DefinitionUri: statemachines/distributed.asl.json
      DefinitionSubstitutions:
        FunctionArn: !GetAtt CompareFunction.Arn
        Bucket: !Ref Bucket
        MaxConcurrency: !Ref MaxConcurrency
      Tracing: {Enabled: true}
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      Policies:
        - Version: "2012-10-17"
          Statement:
            - Effect: Allow
              Action: [lambda:InvokeFunction]
              Resource: !GetAtt CompareFunction.Arn
            - Effect: Allow
              Action: [s3:GetObject, s3:PutObject, s3:ListMultipartUploadParts, s3:AbortMultipartUpload]
              Resource: !Sub ${Bucket.Arn}/state/work/*
            - Effect: Allow
              Action: [states:StartExecution]
              Resource: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${AWS::StackName}-distributed-compare
            - Effect: Allow
              Action: [states:DescribeExecution, states:StopExecution, states:RedriveExecution]
              Resource:
                - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${AWS::StackName}-distributed-compare:*
                - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${AWS::StackName}-distributed-compare/*
            - !If
              - HasKey
              - Effect: Allow
                Action: [kms:Decrypt, kms:GenerateDataKey]
                Resource: !Ref KmsKeyArn
              - !Ref AWS::NoValue

  BackgroundFilter:
    Type: AWS::Serverless::StateMachine
    Properties:
      Name: !Sub ${AWS::StackName}-background-filter
      DefinitionUri: statemachines/background.asl.json
      DefinitionSubstitutions:
        FunctionArn: !GetAtt FilterFunction.Arn
      Tracing: {Enabled: true}
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      Policies:
        - Version: "2012-10-17"
          Statement:
            - Effect: Allow
              Action: [lambda:InvokeFunction]
              Resource: !GetAtt FilterFunction.Arn

  BackgroundCompare:
    Type: AWS::Serverless::StateMachine
    Properties:
      Name: !Sub ${AWS::StackName}-background-compare
      DefinitionUri: statemachines/background.asl.json
      DefinitionSubstitutions:
        FunctionArn: !GetAtt CompareFunction.Arn
      Tracing: {Enabled: true}
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      Policies:
        - Version: "2012-10-17"
          Statement:
            - Effect: Allow
              Action: [lambda:InvokeFunction]
              Resource: !GetAtt CompareFunction.Arn

  Reconciliation:
    Type: AWS::Serverless::StateMachine
    Properties:
      Name: !Sub ${AWS::StackName}-reconciliation
      DefinitionUri: statemachines/reconciliation.asl.json
      DefinitionSubstitutions:
        CompareFunctionArn: !GetAtt CompareFunction.Arn
      Tracing: {Enabled: true}
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      Policies:
        - Version: "2012-10-17"
          Statement:
            - Effect: Allow
              Action: [lambda:InvokeFunction]
              Resource: !GetAtt CompareFunction.Arn

  PagedSync:
    Type: AWS::Serverless::StateMachine
    Condition: HasPageFunction
    Properties:
      Name: !Sub ${AWS::StackName}-paged-sync
      DefinitionUri: statemachines/paged-sync.asl.json
      DefinitionSubstitutions:
        PageFunctionArn: !Ref PageFunctionArn
        FilterFunctionArn: !GetAtt FilterFunction.Arn
      Tracing: {Enabled: true}
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      Policies:
        - Version: "2012-10-17"
          Statement:
            - Effect: Allow
              Action: [lambda:InvokeFunction]
              Resource:
                - !Ref PageFunctionArn
                - !GetAtt FilterFunction.Arn

  # The HTTP API.

  Api:
    Type: AWS::ApiGatewayV2::Api
    Properties:
      Name: !Ref AWS::StackName
      ProtocolType: HTTP

  ApiStage:
    Type: AWS::ApiGatewayV2::Stage
    Properties:
      ApiId: !Ref Api
      StageName: $default
      AutoDeploy: true
      DefaultRouteSettings:
        ThrottlingRateLimit: !Ref ApiRequestsPerSecond
        ThrottlingBurstLimit: !Ref ApiRequestsPerSecond
      AccessLogSettings:
        DestinationArn: !GetAtt ApiLogs.Arn
        Format: >-
          {"requestId": "$context.requestId", "time": "$context.requestTime", "route": "$context.routeKey",
          "status": "$context.status", "caller": "$context.identity.userArn", "ip": "$context.identity.sourceIp",
          "milliseconds": "$context.responseLatency", "functionRequestId": "$context.integration.requestId"}

  ApiLogs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      LogGroupName: !Sub /aws/vendedlogs/${AWS::StackName}-api
      RetentionInDays: !Ref LogRetentionDays

  FilterIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties:
      ApiId: !Ref Api
      IntegrationType: AWS_PROXY
      IntegrationUri: !GetAtt FilterFunction.Arn
      PayloadFormatVersion: "2.0"

  FilterApiPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref FilterFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/*

  FilterRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref Api
      RouteKey: POST /filter
      AuthorizationType: AWS_IAM
      Target: !Sub integrations/${FilterIntegration}

  InvalidateIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties:
      ApiId: !Ref Api
      IntegrationType: AWS_PROXY
      IntegrationUri: !GetAtt InvalidateFunction.Arn
      PayloadFormatVersion: "2.0"

  InvalidateApiPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref InvalidateFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/*

  InvalidateRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref Api
      RouteKey: POST /invalidate
      AuthorizationType: AWS_IAM
      Target: !Sub integrations/${InvalidateIntegration}

  CollectionsRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref Api
      RouteKey: GET /collections
      AuthorizationType: AWS_IAM
      Target: !Sub integrations/${InvalidateIntegration}

  JobsRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref Api
      RouteKey: GET /jobs
      AuthorizationType: AWS_IAM
      Target: !Sub integrations/${InvalidateIntegration}

  CompareIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties:
      ApiId: !Ref Api
      IntegrationType: AWS_PROXY
      IntegrationUri: !GetAtt CompareFunction.Arn
      PayloadFormatVersion: "2.0"

  CompareApiPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref CompareFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/*

  CompareRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref Api
      RouteKey: POST /compare
      AuthorizationType: AWS_IAM
      Target: !Sub integrations/${CompareIntegration}

  FilesRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref Api
      RouteKey: POST /files
      AuthorizationType: AWS_IAM
      Target: !Sub integrations/${CompareIntegration}

  # Alarms. docs/operations.md says what to do about each.

  AlarmTopic:
    Type: AWS::SNS::Topic
    Condition: NeedsTopic

  RefusedUploadsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: An upload was refused. Its result under results/ says why.
      AlarmActions: [!If [NeedsTopic, !Ref AlarmTopic, !Ref AlarmTopicArn]]
      Namespace: changegate
      MetricName: RefusedUploads
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 300
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      EvaluationPeriods: 1
      TreatMissingData: notBreaching

  HeldSnapshotsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A snapshot's deletions are held until it is approved or a newer one arrives.
      AlarmActions: [!If [NeedsTopic, !Ref AlarmTopic, !Ref AlarmTopicArn]]
      Namespace: changegate
      MetricName: HeldSnapshots
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 300
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      EvaluationPeriods: 1
      TreatMissingData: notBreaching

  RunsLeftOpenAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A paged run has been open for six hours, and reports no deletions until it closes.
      AlarmActions: [!If [NeedsTopic, !Ref AlarmTopic, !Ref AlarmTopicArn]]
      Namespace: changegate
      MetricName: RunsLeftOpen
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Maximum
      Period: 900
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      EvaluationPeriods: 1
      TreatMissingData: notBreaching

  UndeliveredOutboxesAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Changes committed half an hour ago have not reached their queues.
      AlarmActions: [!If [NeedsTopic, !Ref AlarmTopic, !Ref AlarmTopicArn]]
      Namespace: changegate
      MetricName: UndeliveredOutboxes
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Maximum
      Period: 900
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      EvaluationPeriods: 1
      TreatMissingData: notBreaching

  UndeliverableMessagesAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: SQS refused a message for good. It is kept under state/undeliverable/.
      AlarmActions: [!If [NeedsTopic, !Ref AlarmTopic, !Ref AlarmTopicArn]]
      Namespace: changegate
      MetricName: UndeliverableMessages
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 300
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      EvaluationPeriods: 1
      TreatMissingData: notBreaching

  SweepAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: For half an hour every sweep has failed, or none has run.
      AlarmActions: [!If [NeedsTopic, !Ref AlarmTopic, !Ref AlarmTopicArn]]
      Namespace: changegate
      MetricName: SweepFailures
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Minimum
      Period: 900
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      EvaluationPeriods: 2
      TreatMissingData: breaching

  SkipRateAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Too many of a call's known records came out as updated. A field may be changing in every export.
      AlarmActions: [!If [NeedsTopic, !Ref AlarmTopic, !Ref AlarmTopicArn]]
      Namespace: changegate
      MetricName: KnownSkipRate
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Minimum
      Period: 300
      ComparisonOperator: LessThanThreshold
      Threshold: !Ref MinimumSkipRate
      EvaluationPeriods: 1
      TreatMissingData: notBreaching

  CreatedDeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A consumer gave up on created records, which now wait in a dead-letter queue.
      AlarmActions: [!If [NeedsTopic, !Ref AlarmTopic, !Ref AlarmTopicArn]]
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt CreatedDeadLetters.QueueName}]
      Statistic: Maximum
      Period: 300
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      EvaluationPeriods: 1
      TreatMissingData: notBreaching

  UpdatedDeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A consumer gave up on updated records, which now wait in a dead-letter queue.
      AlarmActions: [!If [NeedsTopic, !Ref AlarmTopic, !Ref AlarmTopicArn]]
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt UpdatedDeadLetters.QueueName}]
      Statistic: Maximum
      Period: 300
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      EvaluationPeriods: 1
      TreatMissingData: notBreaching

  DeletedDeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A consumer gave up on deleted records, which now wait in a dead-letter queue.
      AlarmActions: [!If [NeedsTopic, !Ref AlarmTopic, !Ref AlarmTopicArn]]
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt DeletedDeadLetters.QueueName}]
      Statistic: Maximum
      Period: 300
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      EvaluationPeriods: 1
      TreatMissingData: notBreaching

  FailedUploadsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: An upload could not be processed in three hours of trying.
      AlarmActions: [!If [NeedsTopic, !Ref AlarmTopic, !Ref AlarmTopicArn]]
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt FailedUploads.QueueName}]
      Statistic: Maximum
      Period: 300
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      EvaluationPeriods: 1
      TreatMissingData: notBreaching

  DistributedFilterAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A distributed filter run, or a part of one, failed.
      AlarmActions: [!If [NeedsTopic, !Ref AlarmTopic, !Ref AlarmTopicArn]]
      Namespace: AWS/States
      MetricName: ExecutionsFailed
      Dimensions: [{Name: StateMachineArn, Value: !Ref DistributedFilter}]
      Statistic: Sum
      Period: 300
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      EvaluationPeriods: 1
      TreatMissingData: notBreaching

  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Properties:
      DashboardName: !Sub ${AWS::StackName}-${AWS::Region}
      DashboardBody: !Sub |
        {"start": "-P7D", "widgets": [
          {"type": "alarm", "width": 24, "height": 3, "properties": {"title": "Alarms", "alarms": [
            "${RefusedUploadsAlarm.Arn}", "${HeldSnapshotsAlarm.Arn}", "${RunsLeftOpenAlarm.Arn}",
            "${UndeliveredOutboxesAlarm.Arn}", "${UndeliverableMessagesAlarm.Arn}", "${SweepAlarm.Arn}",
            "${SkipRateAlarm.Arn}", "${FailedUploadsAlarm.Arn}", "${DistributedFilterAlarm.Arn}",
            "${CreatedDeadLettersAlarm.Arn}", "${UpdatedDeadLettersAlarm.Arn}", "${DeletedDeadLettersAlarm.Arn}"]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Records", "region": "${AWS::Region}", "stat": "Sum", "period": 300, "metrics": [
              ["changegate", "Received", "Stack", "${AWS::StackName}"],
              ["changegate", "Unchanged", "Stack", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Changes", "region": "${AWS::Region}", "stat": "Sum", "period": 300, "metrics": [
              ["changegate", "Created", "Stack", "${AWS::StackName}"],
              ["changegate", "Updated", "Stack", "${AWS::StackName}"],
              ["changegate", "Deleted", "Stack", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Skip rate (%)", "region": "${AWS::Region}", "stat": "Average", "period": 300, "metrics": [
              ["changegate", "SkipRate", "Stack", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Messages waiting", "region": "${AWS::Region}", "stat": "Maximum", "period": 300, "metrics": [
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${CreatedQueue.QueueName}"],
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${UpdatedQueue.QueueName}"],
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${DeletedQueue.QueueName}"],
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${UploadQueue.QueueName}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Longest call (ms)", "region": "${AWS::Region}", "stat": "Maximum", "period": 300, "metrics": [
              ["AWS/Lambda", "Duration", "FunctionName", "${FilterFunction}"],
              ["AWS/Lambda", "Duration", "FunctionName", "${InvalidateFunction}"],
              ["AWS/Lambda", "Duration", "FunctionName", "${CompareFunction}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Errors, refusals included", "region": "${AWS::Region}", "stat": "Sum", "period": 300, "metrics": [
              ["AWS/Lambda", "Errors", "FunctionName", "${FilterFunction}"],
              ["AWS/Lambda", "Errors", "FunctionName", "${InvalidateFunction}"],
              ["AWS/Lambda", "Errors", "FunctionName", "${CompareFunction}"],
              ["AWS/ApiGateway", "5xx", "ApiId", "${Api}"]]}}]}

Outputs:
  BucketName:
    Description: Upload snapshots to incoming/<masterKey>/ here.
    Value: !Ref Bucket
  TableName:
    Description: The collections.
    Value: !Ref Table
  ApiUrl:
    Description: The HTTP API. Calls are signed.
    Value: !GetAtt Api.ApiEndpoint
  CreatedQueueUrl:
    Description: One message for each created record.
    Value: !Ref CreatedQueue
  CreatedQueueArn:
    Description: The same queue, for a consumer's trigger.
    Value: !GetAtt CreatedQueue.Arn
  UpdatedQueueUrl:
    Description: One message for each updated record.
    Value: !Ref UpdatedQueue
  UpdatedQueueArn:
    Description: The same queue, for a consumer's trigger.
    Value: !GetAtt UpdatedQueue.Arn
  DeletedQueueUrl:
    Description: One message for each deleted record.
    Value: !Ref DeletedQueue
  DeletedQueueArn:
    Description: The same queue, for a consumer's trigger.
    Value: !GetAtt DeletedQueue.Arn
  UploadQueueArn:
    Description: Your own buckets may send their notifications here.
    Value: !GetAtt UploadQueue.Arn
  FailedUploadsArn:
    Description: The events of uploads that could not be processed.
    Value: !GetAtt FailedUploads.Arn
  FilterFunctionArn:
    Description: The filter function.
    Value: !GetAtt FilterFunction.Arn
  InvalidateFunctionArn:
    Description: The invalidate function.
    Value: !GetAtt InvalidateFunction.Arn
  CompareFunctionArn:
    Description: The compare function.
    Value: !GetAtt CompareFunction.Arn
  FilterRoleArn:
    Description: For the policies of your own buckets, queues and keys.
    Value: !GetAtt FilterRole.Arn
  CompareRoleArn:
    Description: For the policies of your own buckets, queues and keys.
    Value: !GetAtt CompareRole.Arn
  DistributedFilterArn:
    Description: Filters what is too large for one function.
    Value: !Ref DistributedFilter
  DistributedCompareArn:
    Description: Compares what is too large for one function.
    Value: !Ref DistributedCompare
  ReconciliationArn:
    Description: Compares two datasets and branches on the result.
    Value: !Ref Reconciliation
  PagedSyncArn:
    Description: Filters the pages of PageFunctionArn as one snapshot.
    Value: !Ref PagedSync
    Condition: HasPageFunction
  AlarmTopicArn:
    Description: Subscribe to this.
    Value: !If [NeedsTopic, !Ref AlarmTopic, !Ref AlarmTopicArn]
  DashboardName:
    Description: The CloudWatch dashboard.
    Value: !Ref Dashboard
