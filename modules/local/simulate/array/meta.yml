name: simulate_array
description: Hold samples out of a sequenced panel, or reduce them to an array or to low-pass likelihoods
keywords:
  - simulation
  - array
  - low-pass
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
    - sites:
        type: file
        description: The array's sites, or `[]`
        ontologies: []
    - density:
        type: string
        description: Markers per megabase of a made-up array, or `''`
    - coverage:
        type: string
        description: Depth of simulated reads, or `''`
  - - meta2:
        type: map
        description: Groovy Map with an `id`, e.g. `[ id:'cohort' ]`
    - holdout:
        type: file
        description: Names of the samples to hold out, or `[]`
        ontologies: []
output:
  reference:
    - - meta:
          type: map
          description: Groovy Map with an `id`, e.g. `[ id:'cohort' ]`
      - ${prefix}/reference.bcf:
          type: file
          description: The samples that were not held out
          ontologies:
            - edam: http://edamontology.org/format_3020
      - ${prefix}/reference.bcf.csi:
          type: file
          description: Its index
          ontologies: []
  target:
    - - meta:
          type: map
          description: Groovy Map with an `id`, e.g. `[ id:'cohort' ]`
      - ${prefix}/target.bcf:
          type: file
          description: What the array or the reads would show
          ontologies:
            - edam: http://edamontology.org/format_3020
      - ${prefix}/target.bcf.csi:
          type: file
          description: Its index
          ontologies: []
  truth:
    - - meta:
          type: map
          description: Groovy Map with an `id`, e.g. `[ id:'cohort' ]`
      - ${prefix}/truth.bcf:
          type: file
          description: The held-out samples at every site
          ontologies:
            - edam: http://edamontology.org/format_3020
      - ${prefix}/truth.bcf.csi:
          type: file
          description: Its index
          ontologies: []
  versions_hapweave:
    - - ${task.process}:
          type: string
          description: The name of the process
      - hapweave:
          type: string
          description: The name of the tool
      - simulate-array --version | cut -d ' ' -f 2:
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
      - simulate-array --version | cut -d ' ' -f 2:
          type: eval
          description: The command that prints its version
authors:
  - The hapweave developers
