name: plan_regions
description: Cut each contig of a reference panel into core regions with flanks
keywords:
  - imputation
  - regions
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
output:
  regions:
    - - meta:
          type: map
          description: Groovy Map with an `id`, e.g. `[ id:'cohort' ]`
      - ${prefix}.regions.tsv:
          type: file
          description: The regions, one a row
          ontologies:
            - edam: http://edamontology.org/format_3475
  versions_hapweave:
    - - ${task.process}:
          type: string
          description: The name of the process
      - hapweave:
          type: string
          description: The name of the tool
      - plan-regions --version | cut -d ' ' -f 2:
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
      - plan-regions --version | cut -d ' ' -f 2:
          type: eval
          description: The command that prints its version
authors:
  - The hapweave developers
