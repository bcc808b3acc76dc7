name: agic_decompress
description: Restore genotypes from an archive, or check and describe it
keywords:
  - compression
  - archive
  - checksum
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
    - archive:
        type: file
        description: The archive
        ontologies: []
  - format:
      type: string
      description: Extension of the restored file, or `''` to restore nothing
output:
  genotypes:
    - - meta:
          type: map
          description: Groovy Map with an `id`, e.g. `[ id:'cohort' ]`
      - ${prefix}.${format}:
          type: file
          description: The restored genotypes
          ontologies: []
  companions:
    - - meta:
          type: map
          description: Groovy Map with an `id`, e.g. `[ id:'cohort' ]`
      - ${prefix}.{${format}.csi,bim,fam,pvar,psam}:
          type: file
          description: Their index or PLINK companions
          ontologies: []
  info:
    - - meta:
          type: map
          description: Groovy Map with an `id`, e.g. `[ id:'cohort' ]`
      - ${prefix}.info.tsv:
          type: file
          description: What the archive holds
          ontologies:
            - edam: http://edamontology.org/format_3475
  versions_hapweave:
    - - ${task.process}:
          type: string
          description: The name of the process
      - hapweave:
          type: string
          description: The name of the tool
      - agic-decompress --version | cut -d ' ' -f 2:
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
      - agic-decompress --version | cut -d ' ' -f 2:
          type: eval
          description: The command that prints its version
authors:
  - The hapweave developers
