class: GalaxyWorkflow
label: Fill and compress
doc: >-
  Fills the missing calls of each dataset from that dataset itself, and stores the result in a lossless archive.
license: MIT
creator:
  - class: Organization
    name: hapweave
tags: [hapweave]
inputs:
  Genotypes:
    type: collection
    collection_type: list
    doc: A list of cohorts or of chromosomes, as VCF, BCF, PLINK or tables
outputs:
  Filled genotypes:
    outputSource: fill/output
  Archives:
    outputSource: compress/archive
steps:
  fill:
    doc: Fill the gaps, one job per dataset
    tool_id: hapweave_agic_impute
    tool_version: 0.1.0+galaxy0
    in:
      input: Genotypes
    out:
      output: {rename: "Filled genotypes"}
  compress:
    doc: Compress, one job per dataset
    tool_id: hapweave_agic_compress
    tool_version: 0.1.0+galaxy0
    in:
      input: fill/output
    out:
      archive: {rename: "Archives"}
