"""From a sentence to logic: words (lexicon), tokens (lexer), noun phrases (terms), clauses (patterns), sentences."""
