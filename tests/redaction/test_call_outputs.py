"""The input of a call identifies a secret that its output prints with no name."""

import pytest

from gemini_conformance.redaction import find_output_secrets, may_print_secret

SECRET = "Zq8xW2k9Lm4Tv7Rb1Nc5"
SECRET_COMMANDS = """printenv STRIPE_KEY
echo $API_TOKEN
cd app && echo "${DB_PASSWORD}"
docker exec db printenv POSTGRES_PASSWORD
python -c "import os; print(os.environ['API_KEY'])"
$env:CLIENT_SECRET
cat config/master.key
cat ~/.vault-token 2>/dev/null
sudo cat /run/secrets/db
head -1 api_key.txt
grep API_KEY .env | cut -d= -f2
jq -r .access_token response.json
terraform output -raw db_password
heroku config:get SECRET_KEY_BASE
aws configure get aws_secret_access_key
gh auth token
gcloud auth print-access-token
gcloud secrets versions access latest --secret=db
aws ssm get-parameter --name /prod/db --with-decryption --query Parameter.Value --output text
kubectl get secret db -o jsonpath='{.data.password}' | base64 -d
op read op://dev/db/credential
pass show work/db
security find-generic-password -s db -w"""
OTHER_COMMANDS = """echo $HOME
printenv TOKEN_FILE
git log -1 --format=%H -- src/token
cat src/auth/token.py
cat ~/.ssh/deploy_key.pub
ls secrets
echo $API_TOKEN | sha256sum
export TOKEN=$(gh auth token) && ./deploy
cat package.json"""


def find_shell_secrets(command, output):
    return list(find_output_secrets("run_shell_command", {"command": command}, output))


@pytest.mark.parametrize("command", SECRET_COMMANDS.splitlines())
def test_unnamed_secret_is_found(command):
    assert may_print_secret("run_shell_command", {"command": command})
    assert find_shell_secrets(command, f"Output: {SECRET}\nProcess Group PGID: 4021") == [SECRET]


@pytest.mark.parametrize("command", OTHER_COMMANDS.splitlines())
def test_output_of_other_command_is_no_secret(command):
    assert find_shell_secrets(command, SECRET) == []


@pytest.mark.parametrize("output", ["Output: (empty)", "cat: password: No such file", "your-key-here", "/etc/app/pw1"])
def test_error_or_placeholder_is_no_secret(output):
    assert find_shell_secrets("cat password", output) == []


def test_key_file_is_a_secret_only_when_read():
    assert list(find_output_secrets("read_file", {"file_path": "/srv/.api_token"}, f"{SECRET}\n")) == [SECRET]
    assert not may_print_secret("write_file", {"file_path": "/srv/.api_token"})
