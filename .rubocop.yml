AllCops:
  NewCops: disable
  SuggestExtensions: false
  TargetRubyVersion: 3.0
Layout/LineLength:
  Max: 100
