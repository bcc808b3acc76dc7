name: train_grud
description: Train one imputation model for each of the given regions
keywords:
  - imputation
  - training
  - reference panel
tools:
  - hapweave:
      description: Genotype imputation and compression
      doi: no DOI available
      licence:
        - MIT
      identifier: ''
input:
  - - meta:
        type: map
        description: Groovy Map with an `id`, e.g. `[ id:'cohort' ]`
    - panel:
        type: file
        description: The reference panel, in one or more files
        ontologies: []
    - companions:
        type: file
        description: Indexes and PLINK companions of those files, or `[]`
        ontologies: []
    - regions:
        type: file
        description: Rows of the table from plan-regions, or `[]` to plan and train all
        ontologies: []
  - - meta2:
        type: map
        description: Groovy Map with an `id`, e.g. `[ id:'cohort' ]`
    - sites:
        type: file
        description: The array's sites, or `[]` for any input
        ontologies: []
  - - meta3:
        type: map
        description: Groovy Map with an `id`, e.g. `[ id:'cohort' ]`
    - maps:
        type: file
        description: Genetic maps, or `[]`
        ontologies: []
  - - meta4:
        type: map
        description: Groovy Map with an `id`, e.g. `[ id:'cohort' ]`
    - start_from:
        type: file
        description: Earlier models to start from, or `[]`
        ontologies: []
output:
  models:
    - - meta:
          type: map
          description: Groovy Map with an `id`, e.g. `[ id:'cohort' ]`
      - ${prefix}/*.grud:
          type: file
          description: One model a region
          ontologies: []
  versions_hapweave:
    - - ${task.process}:
          type: string
          description: The name of the process
      - hapweave:
          type: string
          description: The name of the tool
      - train-grud --version | cut -d ' ' -f 2:
          type: eval
          description: The command that prints its version
topics:
  versions:
    - - ${task.process}:
          type: string
          description: The name of the process
      - hapweave:
          type: string
          description: The name of the tool
      - train-grud --version | cut -d ' ' -f 2:
          type: eval
          description: The command that prints its version
authors:
  - The hapweave developers
