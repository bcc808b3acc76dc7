include { findFiles ; safeName ; stem } from './files'

// [meta, files, indexes by file] for each cohort of --input: a sample sheet, or the files of one cohort.
def readCohorts(input) {
    def paths = findFiles('input', input)
    def rows = paths.size() == 1 && isSampleSheet(paths[0])
        ? readSampleSheet(paths[0])
        : paths.collect { path -> [cohort: paths.size() == 1 ? stem(path) : 'cohort', file: path] }
    return rows
        .groupBy { row -> row.cohort }
        .collect { name, members ->
            def indexes = members.findAll { row -> row.index }.collectEntries { row -> [row.file, row.index] }
            [[id: safeName(name), name: name], members.collect { row -> row.file }, indexes]
        }
}

// Genotype tables are CSV files too, but have no column of files.
def isSampleSheet(path) {
    if (!(path.extension.toLowerCase() in ['csv', 'tsv', 'txt', 'list', 'lst'])) {
        return false
    }
    def lines = path.withReader('UTF-8') { reader -> (1..10).collect { _number -> reader.readLine() ?: '' } }
    def rows = lines.findAll { line -> line.size() < 4096 }.collect { line -> cellsOf(line, separatorOf(line)) }
    return rows.any { cells -> columnOf(cells, ['file']) != null } || rows.every { cells -> cells.size() <= 5 } && rows.flatten().any { cell -> namesGenotypes(cell) }
}

// The columns are those of assets/schema_input.json. A plain list of files is one cohort.
def readSampleSheet(sheet) {
    def lines = sheet.readLines('UTF-8')
    def start = lines.findIndexOf { line -> columnOf(cellsOf(line, separatorOf(line)), fileColumns()) != null }
    def separator = start < 0 ? '\t' : separatorOf(lines[start])
    def header = start < 0 ? ['file'] : cellsOf(lines[start], separator)
    if (start < 0 && lines.any { line -> cellsOf(line, separatorOf(line)).size() > 1 }) {
        error("${sheet}: no column is called 'file'. Start the sample sheet with the line: cohort,file")
    }

    def rows = lines.withIndex().drop(start + 1).findResults { line, at ->
        def cells = cellsOf(line, separator)
        cells.any() ? readRow(sheet, "${sheet}, line ${at + 1}", header, cells) : null
    }
    if (!rows) {
        error("${sheet}: the sample sheet lists no file.")
    }
    def twice = rows.groupBy { row -> [row.cohort, row.file] }.values().find { same -> same.size() > 1 }
    if (twice) {
        error("${twice[1].place}: ${twice[1].file.name} is already in the cohort '${twice[1].cohort}'. Remove one of the rows.")
    }
    if (columnOf(header, ['sample']) != null && rows.any { row -> isReads(row.file.name) }) {
        log.warn("${sheet}: the column 'sample' is not used for reads. Their samples are named by their read groups.")
    }
    return rows
}

def readRow(sheet, place, header, cells) {
    if (cells.drop(header.size()).any()) {
        error("${place}: more cells than the header has. Put double quotes around a name that holds the separator.")
    }
    def name = cellOf(header, cells, fileColumns())
    if (!name) {
        error("${place}: the file is missing.")
    }
    def cohortColumns = isReads(name) ? ['cohort'] : ['cohort', 'sample', 'id', 'name']
    def cohort = columnOf(header, cohortColumns) == null ? stem(sheet) : cellOf(header, cells, cohortColumns)
    if (!cohort) {
        error("${place}: the cohort's name is missing.")
    }
    def index = cellOf(header, cells, ['index', 'bai', 'crai', 'csi', 'tbi'])
    return [place: place, cohort: cohort, file: locate(sheet, place, name), index: index ? locate(sheet, place, index) : null]
}

// A relative path starts at the sheet's folder, or else at the launch folder.
def locate(sheet, place, name) {
    def candidates = (name.contains('://') ? [] : [sheet.resolveSibling(name)]) + [file(name, glob: false)]
    def found = candidates.find { path -> path.exists() && !path.isDirectory() }
    if (!found) {
        error("${place}: there is no file '${name}'.")
    }
    return found
}

def fileColumns() {
    return ['file', 'path', 'vcf', 'bcf', 'bam', 'cram']
}

def isReads(name) {
    return name ==~ /(?i).+\.(bam|cram)/
}

def namesGenotypes(cell) {
    return cell ==~ /(?i).+\.(bam|cram|bcf|vcf|vcf\.b?gz|bed|pgen)/
}

def columnOf(header, names) {
    return names.collect { name -> header.findIndexOf { cell -> cell.equalsIgnoreCase(name) } }.findResult { at -> at < 0 ? null : at }
}

def cellOf(header, cells, names) {
    def at = columnOf(header, names)
    return at == null ? null : cells[at]
}

def separatorOf(line) {
    return ['\t', ',', ';'].find { separator -> line.contains(separator) } ?: '\t'
}

// The cells of one line of CSV, in which a quoted cell may hold the separator and doubled quotes.
def cellsOf(line, separator) {
    def cell = '(?:^|' + separator + ') *(?:"((?:[^"]++|"")*+)" *(?=' + separator + '|$)|([^' + separator + ']*))'
    return ((' ' + line.replace('\uFEFF', '')) =~ cell).collect { match -> (match[1]?.replace('""', '"') ?: match[2] ?: '').trim() }
}
