<tool id="hapweave_agic_decompress" name="Restore genotypes" version="@VERSION@" profile="@PROFILE@" license="MIT">
    <description>from an archive (hapweave agic-decompress)</description>
    <macros>
        <import>macros.xml</import>
    </macros>
    <expand macro="about" executable="agic-decompress">
        <edam_operation>operation_0335</edam_operation>
    </expand>
    <command detect_errors="exit_code"><![CDATA[
@START@
$link($input) $link($samples)
#if $output_format == 'bed'
    mkdir -p '$output.extra_files_path' &&
#end if
agic-decompress
    $files('--input', $input)
    @THREADS@
#if $output_format == 'check'
    --check --info > '$contents'
#else
    --output-format $output_format
    $option('--region', $region)
    $files('--samples', $samples)
    #if $output_format == 'bed'
        --output '$output.extra_files_path/RgeneticsData.bed' &&
        echo 'A PLINK fileset: .bed, .bim and .fam' > out/genotypes
    #else
        --output out/genotypes
    #end if
#end if
    ]]></command>
    <inputs>
        <param argument="--input" type="data" format="binary" label="Archive" help="An .agic file, as made by 'Compress genotypes'."/>
        <param argument="--output-format" type="select" label="Output format" help="Choose the format that was compressed to get everything back.">
            <option value="vcf.gz" selected="true">Compressed VCF</option>
            <option value="bcf">BCF</option>
            <option value="vcf">VCF</option>
            <option value="bed">PLINK</option>
            <option value="csv">Table with commas</option>
            <option value="tsv">Table with tabs</option>
            <option value="xlsx">Excel</option>
            <option value="hapmap">HapMap</option>
            <option value="check">None: only check and describe the archive</option>
        </param>
        <param argument="--region" type="text" optional="true" label="Only this contig or region" help="Such as chr20 or chr20:1000000-2000000.">
            <expand macro="one_line"/>
        </param>
        <param argument="--samples" type="data" format="txt" optional="true" label="Only these samples" help="A list of names, one per line."/>
    </inputs>
    <outputs>
        <data name="output" format="vcf_bgzip" from_work_dir="out/genotypes" label="Restored genotypes (${on_string})">
            <filter>output_format != 'check'</filter>
            <change_format>
                <when input="output_format" value="bcf" format="bcf"/>
                <when input="output_format" value="vcf" format="vcf"/>
                <when input="output_format" value="bed" format="pbed"/>
                <when input="output_format" value="csv" format="csv"/>
                <when input="output_format" value="tsv" format="tabular"/>
                <when input="output_format" value="xlsx" format="xlsx"/>
                <when input="output_format" value="hapmap" format="tabular"/>
            </change_format>
        </data>
        <data name="contents" format="tabular" label="Contents of the archive (${on_string})">
            <filter>output_format == 'check'</filter>
        </data>
    </outputs>
    <tests>
        <test expect_num_outputs="1">
            <param name="input" value="generated/target.agic" ftype="binary"/>
            <output name="output" file="generated/target.vcf.gz" ftype="vcf_bgzip" decompress="true"/>
        </test>
        <test expect_num_outputs="1">
            <param name="input" value="generated/table.agic" ftype="binary"/>
            <param name="output_format" value="csv"/>
            <output name="output" file="generated/breeding.csv" ftype="csv"/>
        </test>
        <test expect_num_outputs="1">
            <param name="input" value="generated/target.agic" ftype="binary"/>
            <param name="output_format" value="bed"/>
            <param name="region" value="chr2:1-100000"/>
            <output name="output" ftype="pbed">
                <extra_files type="file" name="RgeneticsData.bim">
                    <assert_contents>
                        <has_text text="chr2"/>
                        <not_has_text text="chr1"/>
                    </assert_contents>
                </extra_files>
            </output>
        </test>
        <test expect_failure="true" expect_exit_code="1">
            <param name="input" value="generated/cut.agic" ftype="binary"/>
            <param name="output_format" value="check"/>
            <assert_stderr>
                <has_text_matching expression="agic-decompress: error: .*cut\.agic"/>
            </assert_stderr>
        </test>
    </tests>
    <help><![CDATA[
**What it does**

Restores the genotypes in an archive from *Compress genotypes*, all of them or one region and some samples.
A damaged archive is refused, and never gives wrong genotypes.

If you upload an archive, set its type to ``binary``.
    ]]></help>
    <expand macro="citations"/>
</tool>
