<tool id="hapweave_train_grud" name="Train imputation models" version="@VERSION@" profile="@PROFILE@" license="MIT">
    <description>on a reference panel (hapweave train-grud)</description>
    <macros>
        <import>macros.xml</import>
    </macros>
    <expand macro="about" executable="train-grud" image="-train">
        <expand macro="imputation"/>
    </expand>
    <command detect_errors="exit_code"><![CDATA[
@START@
@LINK_PANEL@
$link($regions) $link($training.start_from)
train-grud
    @PANEL_OPTIONS@
    $option('--region', $region)
    $files('--regions', $regions)
    --preset $preset
    $option('--gamma', $training.gamma)
    $option('--epochs', $training.epochs)
    $option('--min-group', $training.min_group)
    $files('--from', $training.start_from)
    --device "\${HAPWEAVE_DEVICE:-cpu}"
    --seed $training.seed
    --output out
    @THREADS@
    ]]></command>
    <inputs>
        <expand macro="panel_inputs"/>
        <param argument="--preset" type="select" label="Preset">
            <option value="default" selected="true">Default</option>
            <option value="publish">To publish: reveals less about the panel's members, at a cost in accuracy</option>
            <option value="paper">GRUD as in the paper</option>
        </param>
        <param argument="--region" type="text" optional="true" label="Only this contig or region" help="Such as chr20 or chr20:1000000-2000000. Empty: the whole panel.">
            <expand macro="one_line"/>
        </param>
        <param argument="--regions" type="data" format="tabular,tsv" optional="true" label="Only these planned regions" help="From 'Plan regions'."/>
        <expand macro="plan_inputs"/>
        <section name="training" title="Training">
            <param argument="--gamma" type="float" optional="true" min="-1" max="1" label="Gamma" help="Weights a site's loss by (2 MAF)^gamma; below 0 favours rare variants. Empty: the preset's."/>
            <param argument="--epochs" type="integer" optional="true" min="1" label="Most epochs" help="Empty: the preset's."/>
            <param argument="--min-group" type="integer" optional="true" min="1" label="Fewest haplotypes in a stored group" help="1 stores the panel itself. Empty: the preset's."/>
            <param name="start_from" argument="--from" type="data" format="binary" multiple="true" optional="true" label="Start from these models" help="For a new array or a grown panel."/>
            <expand macro="seed"/>
        </section>
    </inputs>
    <outputs>
        <collection name="models" type="list" label="Models (${on_string})">
            <discover_datasets pattern="(?P&lt;designation&gt;.+)\.grud$" directory="out" format="binary"/>
        </collection>
    </outputs>
    <tests>
        <test expect_num_outputs="1">
            <param name="panel" value="generated/panel.vcf.gz" ftype="vcf_bgzip"/>
            <param name="sites" value="generated/target.bcf" ftype="bcf"/>
            <param name="region" value="chr2"/>
            <section name="training">
                <param name="epochs" value="1"/>
            </section>
            <output_collection name="models" type="list" count="1">
                <element name="chr2_1-220000" ftype="binary">
                    <assert_contents>
                        <has_size min="10k"/>
                    </assert_contents>
                </element>
            </output_collection>
        </test>
        <test expect_failure="true">
            <param name="panel" value="generated/panel.vcf.gz" ftype="vcf_bgzip"/>
            <param name="region" value="it's $HOME; NC_037638.1"/>
            <assert_stderr>
                <has_text_matching expression="train-grud: error: .*it.?'s \$HOME; NC_037638\.1"/>
            </assert_stderr>
        </test>
    </tests>
    <help><![CDATA[
**What it does**

Trains one imputation model for each region of a reference panel. Train once, then impute any number of
cohorts with *Impute genotypes*, which no longer needs the panel.

Give the array's sites if you know them: the models are then trained and validated for that array.

For a whole genome, the workflow *Train and impute* trains in many parallel jobs.

**Outputs**

*Models* is a collection with one dataset per region. Models are made from the panel's genotypes: before you
share those of a panel that is not public, read hapweave's page on privacy, and consider the preset *To publish*.
    ]]></help>
    <expand macro="citations"/>
</tool>
