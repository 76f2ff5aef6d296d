# The role of the nodes in cluster.yaml. Ray's default one covers only the head, so workers could not reach S3.
AWSTemplateFormatVersion: "2010-09-09"
Description: The role of robust-sweep's nodes
Parameters:
  Bucket:
    Type: String
    Description: An existing bucket, for the store
  Prefix:
    Type: String
    Default: ""
    AllowedPattern: "([^/*?][^*?]*/)?"
    Description: Keeps the nodes within one folder of the bucket, such as team/runs/
Conditions:
  WholeBucket:
    Fn::Equals: [{Ref: Prefix}, ""]

Resources:
  Role:
    Type: AWS::IAM::Role
    Properties:
      RoleName: robust-sweep
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: ec2.amazonaws.com}, Action: "sts:AssumeRole"}
      ManagedPolicyArns:
        - arn:aws:iam::aws:policy/AmazonEC2FullAccess   # for the autoscaler, as in Ray's default role
      Policies:
        - PolicyName: robust-sweep
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: ["s3:GetObject", "s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload"]
                Resource:
                  Fn::Sub: arn:aws:s3:::${Bucket}/${Prefix}*
              - Effect: Allow
                Action: s3:ListBucket
                Resource:
                  Fn::Sub: arn:aws:s3:::${Bucket}
                Condition:
                  Fn::If:
                    - WholeBucket
                    - Ref: AWS::NoValue
                    - StringLike:
                        s3:prefix:
                          Fn::Sub: ${Prefix}*
              - Effect: Allow   # the head gives this role to the workers
                Action: iam:PassRole
                Resource:
                  Fn::Sub: arn:aws:iam::${AWS::AccountId}:role/robust-sweep
              - Effect: Allow   # and looks up their image
                Action: ssm:GetParameters
                Resource: arn:aws:ssm:*::parameter/aws/service/deeplearning/*
  Profile:
    Type: AWS::IAM::InstanceProfile
    Properties:
      InstanceProfileName: robust-sweep
      Roles: [{Ref: Role}]
