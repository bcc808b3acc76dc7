// Text becomes shell words here and nowhere else, so that no name is ever run as code.

def asList(values) {
    return values instanceof List ? values : values == null ? [] : [values]
}

// 'a' 'b', for one value or a list of them
def words(values) {
    return asList(values).collect { value -> "'" + value.toString().replace("'", "'\\''") + "'" }.join(' ')
}

// --name 'a' --name 'b', or nothing for an empty list
def option(name, values) {
    return asList(values).collect { value -> name + ' ' + words([value]) }.join(' ')
}
