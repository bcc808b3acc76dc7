repository_type: pipeline
nf_core_version: 4.2.1
lint:
  files_exist:
    # The template's files for a pipeline that the nf-core community hosts, brands and tests on AWS.
    - CODE_OF_CONDUCT.md
    - .gitattributes
    - .prettierignore
    - .prettierrc.yml
    - .github/.dockstore.yml
    - .github/ISSUE_TEMPLATE/bug_report.yml
    - .github/ISSUE_TEMPLATE/config.yml
    - .github/ISSUE_TEMPLATE/feature_request.yml
    - .github/PULL_REQUEST_TEMPLATE.md
    - .github/workflows/awsfulltest.yml
    - .github/workflows/awstest.yml
    - .github/workflows/branch.yml
    - .github/workflows/linting.yml
    - .github/workflows/pr-comment.yml
    - assets/nf-core-hapweave_logo_light.png
    - conf/test_full.config
    - docs/CONTRIBUTING.md
    - docs/images/nf-core-hapweave_logo_dark.png
    - docs/images/nf-core-hapweave_logo_light.png
    - ro-crate-metadata.json
    # The tests in tests/pipeline use pytest-workflow, not nf-test.
    - .github/actions/get-shards/action.yml
    - .github/actions/nf-test/action.yml
    - .github/workflows/nf-test.yml
    - nf-test.config
    - tests/default.nf.test
    # The pipeline sends no mail of its own. Nextflow's -N option does.
    - assets/email_template.html
    - assets/email_template.txt
    - assets/sendmail_template.txt
    # docs/pipeline.md covers usage and output, README.md lists the pages, and docs/papers.md the sources.
    - CITATIONS.md
    - docs/README.md
    - docs/output.md
    - docs/usage.md
    # No step needs a reference genome from iGenomes.
    - conf/igenomes.config
    - conf/igenomes_ignored.config
    # The pipeline writes a file for MultiQC but does not run it.
    - assets/multiqc_config.yml
  nextflow_config:
    # The project is not in the nf-core organisation and has no home page yet.
    - manifest.name
    - manifest.homePage
    # Loading nf-core's site profiles would need the network at every start. Give one with -c.
    - custom_config
    # Nextflow draws the graph of each run, in pipeline_info/dag.html.
    - manifest.diagram
  # As above: no MultiQC run, and no nf-test.
  multiqc_config: false
  nf_test_content: false
  # It looks for the template's badges.
  readme: false
  # The HTML pages and the GitHub workflows use double braces of their own.
  template_strings: false
  # It downloads its schema on every run. actionlint checks the GitHub workflows.
  actions_schema_validation: false
# `nf-core modules lint` warns that each environment.yml names a lock file in place of pins of its own.
# That is meant: conda and the images then get the same versions from one list.
